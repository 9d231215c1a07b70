"""Looking after a workspace: `doctor`, `gc`, `pull` and `store`."""
