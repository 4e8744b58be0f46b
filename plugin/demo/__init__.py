"""`warmcut demo`: the real service on a local broker."""
