"""Saved runs, in SQLite."""
