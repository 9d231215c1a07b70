"""This package runs Optuna studies over recipe keys, and prunes trials fold by fold."""
