"""Feature keys to columns, and labels to classes."""
