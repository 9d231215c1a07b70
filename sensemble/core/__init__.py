"""What every other package needs: errors, options, settings, hashing, files and progress."""
