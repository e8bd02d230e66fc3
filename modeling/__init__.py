"""twodot's modeling."""
