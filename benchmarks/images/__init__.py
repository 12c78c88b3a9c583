"""Benchmarks of the learners of images."""
