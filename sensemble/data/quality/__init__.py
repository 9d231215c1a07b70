"""Checks training data as it is added, and checks new clips against the training data."""
