"""Bundled trials."""
