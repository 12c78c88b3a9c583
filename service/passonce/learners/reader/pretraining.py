"""Starts a recogniser from a `convnet` that has learned single characters."""

import numpy as np

from passonce.errors import BadInput, shown
from passonce.learners.base.images import ImageClassifier
from passonce.learners.base.protocol import Learner
from passonce.learners.convnet.estimator import Convnet
from passonce.learners.convnet.kept import SIDE
from passonce.learners.convnet.layers import Layer
from passonce.learners.reader.grammar import BETWEEN
from passonce.learners.reader.network import Network
from passonce.learners.reader.page import FULL_INK
from passonce_kernels.convnet.descent import SERVED


def pretrain(network: Network, source: Learner) -> None:
    """Take its layers, the scores of its classes that are characters of the pattern, and that of a class `between`."""
    if not isinstance(source, ImageClassifier) or not isinstance(convnet := source.estimator, Convnet):
        raise BadInput("a reader can start only from a convnet that has learned images of single characters")
    labels = network.grammar.labels | {"between": BETWEEN}
    shared = {labels[key]: number for number, key in enumerate(source.classes.keys) if key in labels}
    if not shared:
        raise BadInput(f"no class of the convnet, such as {shown(source.classes.keys[0])}, is in the reader's pattern")
    first, *middle, last = (layer[SERVED].copy() for layer in convnet.net.layers)

    # The convnet saw (paper + contrast · ink - mean) / deviation, which is linear in the reader's input.
    mean, deviation = convnet.lighting.scale(SIDE**2)
    paper, contrast = (255, -255) if mean > 127 else (0, 255)
    first[:, -1] += first[:, :-1:3].sum(axis=1) * (paper - mean) / deviation
    first[:, :-1] *= contrast / FULL_INK / deviation

    scores = np.zeros_like(network.recognizer.layers[-1][SERVED])
    scores[:, list(shared)] = last[:, list(shared.values())]
    network.recognizer.layers = [Layer(weights) for weights in (first, *middle, scores)]
