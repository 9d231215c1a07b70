"""This package logs runs and blends to MLflow, reads them back, and registers them."""
