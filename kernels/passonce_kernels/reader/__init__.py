"""Finding the fields of an image, and the paths through a graph of readings."""
