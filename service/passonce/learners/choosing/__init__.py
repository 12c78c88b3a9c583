"""Choosing among candidates: ranking, exploration, and learning from what was chosen."""
