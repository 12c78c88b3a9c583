"""One-pass second-order SGD as a Kalman filter over the weights: the member that `auto`, `linear` and `2sgd` share.

Compiled stages do the work of each example. These classes own their arrays, and make every change of shape (a larger
block, a new class, a retired filter) in NumPy, at example counts that do not depend on how the stream was cut.
"""
