"""What a run gives back, and partitions that users hand in."""
