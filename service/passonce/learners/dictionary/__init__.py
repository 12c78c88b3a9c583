"""Online dictionary learning and structured sparse PCA."""

from passonce.learners.dictionary.learner import DictionaryLearner

__all__ = ["DictionaryLearner"]
