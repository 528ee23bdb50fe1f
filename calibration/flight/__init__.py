"""Fitting models to recorded flights."""
