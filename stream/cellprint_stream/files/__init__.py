"""Reads users' files and tables: events, cell plans, homes and areas."""
