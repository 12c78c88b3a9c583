"""Examples on their way to a store: from request bodies, and from the streams of a `Source`."""
