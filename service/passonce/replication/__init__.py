"""Several servers that use Redis streams as their one log."""
