"""Normalising, comparing and tokenising text."""
