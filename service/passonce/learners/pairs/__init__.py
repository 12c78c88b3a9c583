"""Many classes, or several labels at once, in memory that grows with the pairs of feature and label that were met."""
