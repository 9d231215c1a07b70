"""Optuna studies over recipe keys, pruned fold by fold."""
