"""What each command does, top to bottom. `Workspace` calls these."""
