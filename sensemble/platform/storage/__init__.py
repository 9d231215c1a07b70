"""This package manages storage: the workspace folder, databases, artifacts and locks."""
