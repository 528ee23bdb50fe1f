"""Ensembles of physical models: decode, predict and score."""
