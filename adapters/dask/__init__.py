"""The default method on a Dask cluster."""
