"""Linear models fitted by first-order and batch methods: `sgd`, `sag`, `gd` and `2gd`."""
