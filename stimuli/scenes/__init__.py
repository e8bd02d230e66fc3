"""Scenes that the package draws itself, for the demo and the docs."""
