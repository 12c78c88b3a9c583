"""LIBSVM and Vowpal Wabbit text, which have a row a line."""
