"""Boosted trees on a window of the latest examples.

inputs      a row's columns -> a vector of numbers: measurements, ranks of categories, and statistics of ids
bins        those numbers -> a byte each
gradients   the window's gradients, and a sample of them in whole numbers
growth      one tree, from histograms of that sample
walk        rows through trees: binned ones to fit a tree's leaves, raw ones to answer
"""
