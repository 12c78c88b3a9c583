"""What a model's data is like, and how its answers move with it, from the sample that the server keeps."""
