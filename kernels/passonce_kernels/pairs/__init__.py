"""A linear model of many outputs, with a weight only for each pair of feature and output that has been met."""
