"""The Zipformer recogniser."""
