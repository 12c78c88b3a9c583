"""`reader`: a graph transformer network that reads a string from an image (LeCun, Bottou, Bengio and Haffner, 1998)."""
