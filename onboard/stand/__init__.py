"""The process that runs a sweep on a thrust stand, and its guard."""
