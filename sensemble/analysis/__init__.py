"""Questions about stored predictions: comparisons, mistakes, scaling curves and ablations."""
