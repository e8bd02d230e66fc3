"""twodot's analysis."""
