"""Each module here does one command's work from top to bottom. `Workspace` calls them."""
