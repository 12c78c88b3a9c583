"""Expected rewards from the crosses of a context with each candidate."""
