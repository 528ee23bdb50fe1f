"""The Zarr store of runs."""
