"""What the databases that run as servers share. Each brings only its `Client`."""
