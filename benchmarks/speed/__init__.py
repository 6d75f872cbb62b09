"""Each stage beside its peer. See docs/speed.md."""
