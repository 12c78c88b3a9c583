"""`auto`, `linear` and `2sgd`: each is a list of members, and a blend of their margins."""
