"""Dropping redundant encoder frames."""
