"""Cross-validation folds, and the subjects, copies and overlaps that they keep apart."""
