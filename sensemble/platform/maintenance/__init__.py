"""This package maintains a workspace, for the commands `doctor`, `gc`, `pull` and `store`."""
