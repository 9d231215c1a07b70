"""Makes a child dataset from its parent, corrected labels and added clips."""
