"""Bundled rover files."""
