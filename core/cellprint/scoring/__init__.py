"""Exact top-k of traces against a gallery of profiles."""
