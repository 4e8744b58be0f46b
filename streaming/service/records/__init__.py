"""Records of the edges topic as edge rows."""
