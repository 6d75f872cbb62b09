"""Checks what a run needs, and estimates what it costs, before anything is spent."""
