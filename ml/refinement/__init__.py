"""Label refinement: the strategies that keep, repair or drop a clip's label, and the guards on a round."""
