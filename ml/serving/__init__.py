"""Loading, registering and running finished models."""
