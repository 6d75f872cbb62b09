"""One reader for each way in which corpora are laid out."""
