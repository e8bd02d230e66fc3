"""twodot's experiment."""
