"""The state store: a directory that workers on several machines share, readable by its owner only."""
