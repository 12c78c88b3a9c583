"""Sequence labelling: features from templates, inference on a chain of tags, and two ways to learn the weights."""
