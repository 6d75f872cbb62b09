"""Whisper, as an anchor and as a baseline."""
