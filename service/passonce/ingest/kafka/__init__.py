"""Kafka topics as a `Source`."""
