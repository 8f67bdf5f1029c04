"""Loading, isolation and the pytest plugin."""
