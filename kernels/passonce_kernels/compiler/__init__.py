"""What compiles the kernels: the decorators, their cache, and vector instructions."""
