"""Modularity and the ratio cut, and the moves and merges that improve them."""
