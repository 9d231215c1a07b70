"""This package analyses stored predictions: comparisons, mistakes, scaling and ablations."""
