"""The folders in which the parts meet."""
