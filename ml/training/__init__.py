"""The one training loop, with its batcher and optimisers."""
