"""`auto`, the default learner: second-order SGD that sets itself up. docs/learners.md explains how it works."""

from passonce.learners.auto.estimator import Kalman
from passonce.learners.auto.method import Method
from passonce.spec import Spec, Task


class Auto(Kalman):
    method = Method()

    def __init__(self, spec: Spec, task: Task) -> None:
        super().__init__(spec, task, self.method)
