"""`convnet`: a small convolutional net that classifies images. The `reader` sweeps the same net along a line."""
