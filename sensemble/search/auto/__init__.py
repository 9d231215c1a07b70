"""This package decides what `auto` trains, and how it divides its time."""
