"""Decoding audio and turning it into filterbanks."""
