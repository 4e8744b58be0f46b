"""The mathematics, on nodes 0..n−1 and with no I/O."""
