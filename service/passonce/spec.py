"""The keys that every model's spec may have. Each learner extends them with its own.

The comment above a key describes it in docs/reference/spec.md, which `make docs` renews.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from passonce import limits

Task = Literal["classification", "regression", "multilabel", "choice"]
Role = Literal["ignore", "category", "text", "weight", "id"]
Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]
MODEL_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}\Z"
TOPIC_NAME = r"^[A-Za-z0-9_.-]{1,249}\Z"


class PendingSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How long a prediction waits for its label, and the label that it gets if none comes."""

    seconds: Annotated[float, Meta(gt=0, le=366 * 86400)] = 3600
    default: str | bool | int | float | None = None


class Spec(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    # The [learner](../learners/README.md), by default `auto`.
    learner: str
    # `classification`, `regression`, `multilabel` or `choice`. By default the first label decides.
    task: Task | None = None
    # How many features get their own weight and name. Later ones share hashed slots.
    max_features: Annotated[int, Meta(ge=1, le=limits.MOST_FEATURES)] = limits.FEATURES
    # Whether `Spam` and `spam ` are two classes.
    exact_labels: bool = False
    # Whether `Lyon` and `LYON` are two categories, and `Age` and `age` two fields.
    exact_values: bool = False
    # Examples learned between a prediction and its label. By default measured from late labels, or 1,000.
    horizon: Annotated[int, Meta(ge=1, le=2**40)] | None = None
    # The probability from which `y` is the positive class, or a label is given. By default 0.5.
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    # How long an id waits for its label, and what is learned if none comes: `{"seconds": 3600, "default": null}`.
    pending: PendingSpec | None = None
    # The model whose examples this one also learns, as its challenger.
    follows: Annotated[str, Meta(pattern=MODEL_NAME)] | None = None
    # The Kafka topic, by default `passonce.learn.NAME`.
    topic: Annotated[str, Meta(pattern=TOPIC_NAME)] | None = None
    # For reading data: the label's column, unless a request names another.
    label: str | int | None = None
    # For reading data: a role by column name, one of `ignore`, `category`, `text`, `weight` and `id`.
    columns: dict[str, Role] | None = None
    # For reading data: `point` or `comma`.
    decimal: Decimal | None = None
    # For reading data: `dmy` or `mdy`.
    date_order: DateOrder | None = None
    # For reading data: the cells in a labelled row of a table with no header. `train` sets it.
    table_width: Annotated[int, Meta(ge=1)] | None = None
