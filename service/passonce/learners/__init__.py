"""The registry. A learner's module is imported, and its kernels compiled, when it is first used."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec

from passonce.errors import BadInput, shown
from passonce.learners.base.images import ImageClassifier, ImageEstimator
from passonce.learners.base.protocol import Estimator, Learner
from passonce.learners.base.supervised import Supervised
from passonce.spec import Spec

LEARNERS = {
    "auto": "auto.estimator:Auto",
    "linear": "auto.estimator:Linear",
    "2sgd": "auto.second_order:SecondOrder",
    "sgd": "linear.sgd:Sgd",
    "sag": "linear.sag:Sag",
    "gd": "linear.descent:GradientDescent",
    "2gd": "linear.descent:Newton",
    "lasvm": "svm.lasvm:LaSvm",
    "huller": "svm.huller:Huller",
    "larank": "svm.larank:LaRank",
    "kernel_sgd": "svm.kernel_sgd:KernelSgd",
    "crf": "crf:Crf",
    "dictionary": "dictionary:DictionaryLearner",
    "convnet": "convnet.estimator:Convnet",
    "reader": "reader.learner:Reader",
}
CHOOSERS = ("auto", "linear")  # those that can do the task `choice`
OF_SETS = ("auto", "linear")  # and `multilabel`
OF_IMAGES = {"auto": LEARNERS["convnet"], "lasvm": "svm.images:ImageLaSvm"}  # if their first example is an image


def parse_spec(spec: object) -> Spec:
    if not isinstance(spec, Mapping):
        raise BadInput('a spec is a JSON object, such as {"learner": "sgd"}')
    spec = {"learner": "auto", **spec}
    spec_type = _class_of(spec["learner"]).spec_type
    known = spec_type.__struct_encode_fields__
    if unknown := [key for key in spec if key not in known]:
        raise BadInput(f"{spec['learner']} has no key {shown(unknown[0])}; its keys are {', '.join(known)}")
    try:
        return msgspec.convert(spec, spec_type)
    except msgspec.ValidationError as error:
        raise BadInput(f"bad spec: {error}".replace("$.", "")) from None


def build(spec: Spec, choosing: bool = False) -> Learner:
    if choosing or spec.task == "choice":
        return import_module(f"{__name__}.choosing.chooser").Chooser(spec)
    if spec.task == "multilabel" and spec.learner in OF_SETS:
        return of_sets(spec)
    chosen = _class_of(spec.learner)
    if issubclass(chosen, ImageEstimator):
        return ImageClassifier(spec, chosen)
    return Supervised(spec, chosen) if issubclass(chosen, Estimator) else chosen(spec)


def of_images(spec: Spec) -> Learner:
    return ImageClassifier(spec, _imported(OF_IMAGES[spec.learner]))


def of_sets(spec: Spec) -> Learner:
    return import_module(f"{__name__}.multilabel.learner").Multilabel(spec, _class_of(spec.learner))


def _class_of(learner: object) -> Any:
    if not isinstance(learner, str) or learner not in LEARNERS:
        raise BadInput(f"there is no learner {shown(learner)}; choose from {', '.join(LEARNERS)}")
    return _imported(LEARNERS[learner])


def _imported(place: str) -> Any:
    module, name = place.split(":")
    return getattr(import_module(f"{__name__}.{module}"), name)
