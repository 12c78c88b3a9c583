"""The layers of a convolutional net, forward and backward, and its step."""
