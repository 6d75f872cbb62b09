"""The method, as a plain library."""
