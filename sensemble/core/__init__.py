"""The types that every other package shares. NumPy, SciPy and scikit-learn only."""
