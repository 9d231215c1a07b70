"""This package holds the optimisers, weight averaging, early stopping and the ridge solver."""
