"""`AutoClassifier` offers `auto` as a scikit-learn estimator."""
