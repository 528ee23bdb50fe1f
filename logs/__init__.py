"""Data at rest: the store, and the importers that fill it."""
