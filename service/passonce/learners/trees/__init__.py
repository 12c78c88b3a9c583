"""Boosted trees that grow as the stream goes by: a member of `auto`. docs/learners/README.md gives the method."""
