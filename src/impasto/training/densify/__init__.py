"""Which primitives die, move or are born."""
