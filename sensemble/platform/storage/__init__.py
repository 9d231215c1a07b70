"""Where things are kept: the workspace folder, databases, artifacts and locks."""
