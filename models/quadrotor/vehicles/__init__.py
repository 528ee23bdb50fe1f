"""Bundled vehicle files."""
