"""Runs and blends in MLflow: logging them, reading them back, and the model registry."""
