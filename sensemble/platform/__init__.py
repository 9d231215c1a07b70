"""The workspace on disk, its runs in MLflow, and the processes that train them."""
