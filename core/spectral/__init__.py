"""Laplacians, filters, eigensolvers, k-means and the test of optimality."""
