"""Cross-validating a recipe on worker processes, on this machine or on Dask."""
