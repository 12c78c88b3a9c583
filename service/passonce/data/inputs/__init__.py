"""The kinds of `x` that a batch can hold."""
