"""Label refinement: the anchors, and the rule that keeps or drops a clip."""
