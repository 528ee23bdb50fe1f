"""One `map` over local cores or a Dask cluster, which keeps what it has finished."""
