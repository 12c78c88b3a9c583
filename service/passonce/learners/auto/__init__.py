"""One-pass second-order SGD as a Kalman filter over the weights: the parts that `auto` and `2sgd` share.

Compiled stages do the work of each example. These classes own their arrays, and make every change of shape (a new
seat, a new class, a retired filter) in NumPy, at example counts that do not depend on how the stream was cut.
"""
