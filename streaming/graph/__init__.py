"""The graph that a stream of rows adds up to."""
