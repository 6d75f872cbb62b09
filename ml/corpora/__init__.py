"""Reading corpora into one manifest type."""
