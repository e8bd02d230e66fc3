"""twodot's stimuli."""
