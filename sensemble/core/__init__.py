"""Utilities that every other package uses: errors, options, settings, hashing, files, progress."""
