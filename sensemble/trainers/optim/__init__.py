"""What moves a model's weights: optimisers, weight averaging, early stopping and solvers."""
