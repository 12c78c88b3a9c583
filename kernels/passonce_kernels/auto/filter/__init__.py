"""The stages of the second-order filter. Each takes a run of examples, in order, and hands it to the next.

encoding     columns -> features z, split into the block, the tail and the words (numbers go through `scaling`)
projection   many numbers -> a few strong directions in the block, and the residual in the tail
words        naive-Bayes scaling of words, and their running sum
kalman       a Kalman filter over the weights (`block`, `tail`), once for each prior; or `lbfgs`
race         scores the filters, and passes on the leader's belief

No stage allocates or changes a shape: `passonce.learners.auto.filter` does that, between runs.
"""
