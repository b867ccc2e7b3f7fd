"""Containers that hold per-subject state in flat arrays."""
