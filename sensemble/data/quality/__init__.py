"""Checks on training data as it is added, and on new clips against the training data."""
