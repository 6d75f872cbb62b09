"""A frozen Zipformer encoder that feeds a causal LLM."""
