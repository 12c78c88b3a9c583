"""Redis streams as a `Source`."""
