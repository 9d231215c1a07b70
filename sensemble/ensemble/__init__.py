"""Picking and weighting members, from stored predictions alone."""
