"""Draws cross-validation folds that keep subjects, duplicates and overlapping clips together."""
