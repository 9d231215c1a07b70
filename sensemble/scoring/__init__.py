"""Predictions, the metrics that score them, and the intervals around those scores."""
