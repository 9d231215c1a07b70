"""This package picks and weights the members of a blend, from stored predictions alone."""
