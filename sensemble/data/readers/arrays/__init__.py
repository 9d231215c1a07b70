"""What is particular to arrays: their axes, and how they hold clips."""
