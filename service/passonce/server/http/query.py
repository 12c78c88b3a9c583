"""The query of /learn and /predict."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qsl

from passonce import readers
from passonce.errors import BadInput, shown
from passonce.ingest.bodies import PACKED
from passonce.server.http.messages import Request

Options = Mapping[str, str]

OWN_KEYS = ("x", "id", "min_version")
QUERY_KEYS = ("model", "task", "explain", "quantiles", *OWN_KEYS, *readers.OPTIONS)
MEDIA_TYPES = {
    "application/x-ndjson": "ndjson",
    "application/ndjson": "ndjson",
    "application/jsonl": "ndjson",
    "application/x-jsonlines": "ndjson",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}


@dataclass(frozen=True, eq=False)
class Shared:
    """The options that requests must agree on to be served together. Equal ones are one object, and quick to hash."""

    model: str
    options: Options
    read_only: str
    packed: bool  # whether a small body can hold many examples

    def size(self, body: bytes) -> float:
        """What the body's size may come to."""
        return math.inf if self.packed else len(body)


class Query(NamedTuple):
    shared: Shared
    own: Options


def query_of(request: Request) -> Query:
    query = _parsed(request.query, request.headers.get(b"content-type", b""), request.read_only)
    request.model = query.shared.model
    return query


@functools.lru_cache(maxsize=256)
def _parsed(query: bytes, content_type: bytes, read_only: str) -> Query:
    """The options, with `format` filled in from the Content-Type."""
    try:
        options = dict(parse_qsl(query.decode(), keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError:
        raise BadInput("the query is not UTF-8") from None
    if unknown := [key for key in options if key not in QUERY_KEYS]:
        raise BadInput(f"there is no parameter {shown(unknown[0])}; choose from {', '.join(QUERY_KEYS)}")
    media_type = content_type.decode("latin-1").partition(";")[0].strip().lower()
    options["format"] = "json" if "x" in options else options.get("format", MEDIA_TYPES.get(media_type, "json"))
    own = {key: options.pop(key) for key in OWN_KEYS if key in options}
    return Query(_shared(read_only, **options), own)


@functools.lru_cache(maxsize=2048)
def _shared(read_only: str, model: str = "default", **options: str) -> Shared:
    return Shared(model, options, read_only, options["format"] in PACKED)
