"""Models against people, and the planning of the next study."""
