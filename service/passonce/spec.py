"""The keys that every model's spec may have. Each learner extends them with its own."""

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
    learner: str
    task: Task | None = None
    max_features: Annotated[int, Meta(ge=1, le=limits.MOST_FEATURES)] = limits.FEATURES
    exact_labels: bool = False  # whether labels that differ only in case or spaces are different classes
    exact_values: bool = False  # likewise for the names and the values of features
    horizon: Annotated[int, Meta(ge=1, le=2**40)] | None = None  # examples learned between a prediction and its label
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None  # the least probability of a positive, or of a label
    pending: PendingSpec | None = None
    follows: Annotated[str, Meta(pattern=MODEL_NAME)] | None = None
    topic: Annotated[str, Meta(pattern=TOPIC_NAME)] | None = None  # in Kafka, in place of passonce.learn.NAME
    # How this model's data is read, unless a request says otherwise.
    label: str | int | None = None
    columns: dict[str, Role] | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    table_width: Annotated[int, Meta(ge=1)] | None = None  # cells in a labelled row of a table with no header
