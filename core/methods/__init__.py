"""The clustering methods, each from a graph to its labels."""
