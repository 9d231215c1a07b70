"""This package runs Optuna studies of recipes and of functions, and prunes trials fold by fold."""
