"""What a model measures and notices about its own stream. None of it changes what is learned."""
