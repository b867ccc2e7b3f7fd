"""Location events, and the order in which they take effect."""
