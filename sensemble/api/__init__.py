"""The Python API. The commands and the dashboard are thin layers over it."""
