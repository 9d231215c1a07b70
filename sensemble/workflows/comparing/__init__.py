"""Compares two models, of one dataset or two, on the labelled clips of a file."""
