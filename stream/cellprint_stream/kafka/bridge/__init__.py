"""Copies an operator's topic into ours: mapped, keyed by subject, in time order, and each record once."""
