"""This package holds predictions, the metrics that score them, and confidence intervals."""
