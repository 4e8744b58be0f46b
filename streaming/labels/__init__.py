"""Features and labels that follow a changing graph."""
