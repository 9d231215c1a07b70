"""The workspace on disk, its MLflow runs and registry, and the driver that trains folds."""
