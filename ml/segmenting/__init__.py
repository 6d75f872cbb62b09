"""Cuts long recordings into clips, and gives each its part of the subtitles or the transcript."""
