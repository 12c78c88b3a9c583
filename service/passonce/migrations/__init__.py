"""Bring what release 0.1.0 stored, format 1, to today's format, so that no `restore` knows an older layout.

A migration changes a plain state tree in place. Its arrays are read-only, so it replaces those that it changes. It may
take the tree to be sound: what it raises on a damaged one becomes `BadSnapshot`, and `restore` checks what it leaves.
"""

from collections.abc import Callable

from passonce.migrations import fields, hosting, members, metrics
from passonce.state import State

SNAPSHOT, RECORD = "passonce snapshot", "passonce journal record"
FORMAT = 2  # of both

Migration = Callable[[State], None]

# Each list runs in order.
OF_MODEL: list[Migration] = [  # `Model.state()`, from a snapshot or a checkpoint
    fields.model,
    members.split_pipeline,  # while the metrics are as it expects
    metrics.weigh_metrics,
]
OF_CHECKPOINT: list[Migration] = [  # all of one: it has no model's state if that was deleted
    fields.batches_and_specs,
    hosting.checkpoint,
]
OF_RECORD: list[Migration] = [fields.batches_and_specs, hosting.record]  # of a journal, or of the replicas' shared log


def from_format_1(kind: str, state: State) -> None:
    steps = OF_RECORD if kind == RECORD else []
    if kind == SNAPSHOT:
        steps = (OF_MODEL if "spec" in state else []) + (OF_CHECKPOINT if "slot" in state else [])
    for step in steps:
        step(state)
