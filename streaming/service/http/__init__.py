"""The service's read-only port: look-ups, metrics and a status page."""
