"""The service's clients: reading edges, and publishing in transactions."""
