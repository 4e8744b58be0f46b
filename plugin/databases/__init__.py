"""What the plugins for graph databases share."""
