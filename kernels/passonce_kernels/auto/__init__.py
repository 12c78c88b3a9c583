"""The stages of `auto` and `2sgd`. Each takes a run of examples, in order, and hands it to the next.

encoding     columns -> features z, split into the block, the tail and the words (numbers go through `scaling`)
projection   many numbers -> a few strong directions in the block, and the residual in the tail
words        naive-Bayes scaling of words, and their running sum
filtering    a Kalman filter over the weights (`block`, `tail`, `links`), once for each prior
race         scores the filters, and passes on the leader's belief
trackers     correct that belief for drift

No stage allocates or changes a shape: `passonce.learners.auto` does that, between runs.
"""
