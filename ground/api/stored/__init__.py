"""Stored runs, opened for analysis, and what each platform supplies for that."""
