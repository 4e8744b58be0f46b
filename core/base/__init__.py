"""What every kernel stands on: errors, checks, threads, vectors and the adjacency."""
