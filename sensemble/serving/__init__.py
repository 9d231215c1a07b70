"""Runs a blend on raw clips without a workspace. Every export includes a copy of this package."""
