"""Scores and drift, row by row."""
