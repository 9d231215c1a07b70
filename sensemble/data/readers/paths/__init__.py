"""Finds the files below a path, and reads facts from their names."""
