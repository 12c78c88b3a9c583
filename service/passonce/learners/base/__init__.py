"""The protocol of all learners, and what classifiers and regressors share."""
