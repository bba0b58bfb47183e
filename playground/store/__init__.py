"""Saved sessions and their runs, in SQLite."""
