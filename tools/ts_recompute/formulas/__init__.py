"""Numbers in, numbers out: the intervals of methods.md."""
