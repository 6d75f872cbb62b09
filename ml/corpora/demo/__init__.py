"""A generated Thai corpus, small enough to run the whole pipeline in minutes."""
