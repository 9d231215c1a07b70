"""What `auto` trains, and how it shares out its time."""
