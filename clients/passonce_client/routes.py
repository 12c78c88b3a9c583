"""The server's routes, each written once as a plan."""

import copy
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

import httpx

from passonce_client import bodies
from passonce_client.bodies import Json
from passonce_client.errors import BadInput, PassonceError, Unavailable
from passonce_client.plans import Plan, content, exchange, planned

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)
Id = str | int

CONNECT_SECONDS = 5.0
LIMITS = httpx.Limits(max_connections=100, keepalive_expiry=2)  # the server hangs up after 5 idle seconds
LOOPBACK = ("localhost", "127.0.0.1", "::1")  # which no proxy can reach for us
MOST_REASONS = 10


class Routes(Generic[Http]):
    _connect: type[Http]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        model: str = "default",
        *,
        token: str | None = None,
        timeout: float = 60.0,
        retries: int = 4,
        **http: Any,
    ) -> None:
        """`timeout` is in seconds, for each try. Other keywords, such as `verify` or `transport`, go to HTTPX."""
        if token and not (token.isprintable() and token.strip() == token):
            raise BadInput("the token has a line break, or a space at one end")
        base, timeouts = _parsed(url), httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
        defaults: Json = {"limits": LIMITS, "trust_env": base.host not in LOOPBACK}
        self.model, self.retries = bodies.checked_name(model), retries
        self._http: Http = self._connect(base_url=base, timeout=timeouts, **defaults | http)
        if token:
            self._http.headers.update({b"Authorization": f"Bearer {token}".encode()})

    def using(self, model: str) -> Self:
        """A client of another model, which shares this one's connections."""
        other = copy.copy(self)
        other.model = bodies.checked_name(model)
        return other

    # Learning. Options are those of the query, such as task=, label=, ignore= or on_error=.

    @planned
    def learn(
        self, x: Any, y: Any = None, weight: float | None = None, *, key: str | None = None, **options: Any
    ) -> Plan[Json]:
        """One example. Calls with the same `key` are learned once."""
        return self._learn(bodies.encode(bodies.example(x=x, y=y, weight=weight)), key, options)

    @planned
    def label(
        self, id: Id, y: Any, weight: float | None = None, *, key: str | None = None, **options: Any
    ) -> Plan[Json]:
        """The late label of what was predicted under this id."""
        return self._learn(bodies.encode(bodies.example(id=id, y=y, weight=weight)), key, options)

    @planned
    def learn_body(self, data: bytes | str, format: str, *, key: str | None = None, **options: Any) -> Plan[Json]:
        """Examples in any format that the server reads, all or nothing."""
        return self._learn(data, key, options | {"format": format})

    @planned
    def learn_many(
        self, examples: Iterable[Mapping[str, Any]], *, batch: int = 1000, key: str | None = None, **options: Any
    ) -> Plan[Json]:
        """Any number of `{"x": ..., "y": ...}`, in order. A batch is all or nothing; a line is an example's place."""
        key = bodies.checked_key(key)
        total: Json = {"learned": 0, "version": None}
        for part in bodies.batches(examples, batch):
            with bodies.placed(part, key):
                reply = yield from self._learn(part.data, f"{key}:{part.before}", options | {"format": "ndjson"})
            total |= {"learned": total["learned"] + reply["learned"], "version": reply["version"]}
            total |= {"created": True} if reply.get("created") else {}
            if new := [each for each in reply.get("warnings", ()) if each not in total.get("warnings", ())]:
                total["warnings"] = (total.get("warnings", []) + new)[:MOST_REASONS]
            if "skipped" in reply:
                reasons = [each | {"line": each["line"] + part.before} for each in reply["reasons"]]
                total["skipped"] = total.get("skipped", 0) + reply["skipped"]
                total["reasons"] = (total.get("reasons", []) + reasons)[:MOST_REASONS]
        return total

    def _learn(self, data: bytes | str, key: str | None, options: Json) -> Plan[Json]:
        headers = {"Idempotency-Key": (key := bodies.checked_key(key))}
        try:
            return (yield from self._call("POST", "/learn", {"model": self.model} | options, data, headers))
        except PassonceError as error:
            error.key = key
            raise

    # Predicting

    @planned
    def predict(
        self, x: Any, *, id: Id | None = None, explain: bool = False, min_version: int | None = None, **options: Any
    ) -> Plan[Json]:
        """With an `id`, the server keeps x until its label comes. With `min_version`, it has learned that much."""
        return self._predict(bodies.encode(bodies.example(x=x, id=id)), explain, min_version, options)

    @planned
    def predict_many(
        self,
        xs: Iterable[Any],
        *,
        ids: Iterable[Id] | None = None,
        batch: int = 1000,
        explain: bool = False,
        min_version: int | None = None,
        **options: Any,
    ) -> Plan[list[Json]]:
        """What `predict` gives for each x."""
        xs = bodies.many(xs)
        examples = (
            ({"x": x} for x in xs) if ids is None else ({"x": x, "id": id} for x, id in zip(xs, ids, strict=True))
        )
        answers = []
        for part in bodies.batches(examples, batch):
            with bodies.placed(part):
                reply = yield from self._predict(part.data, explain, min_version, options | {"format": "ndjson"})
            common = {key: reply[key] for key in ("version", "warnings") if key in reply}
            answers += [answer | common for answer in reply["predictions"]]
        return answers

    def _predict(self, data: bytes, explain: bool, min_version: int | None, options: Json) -> Plan[Json]:
        query = {"model": self.model, "explain": "true" if explain else None, "min_version": min_version}
        return self._call("POST", "/predict", query | options, data)

    # Choosing. The reward goes to `label`, and logged decisions to `learn_many`.

    @planned
    def choose(
        self, x: Any, candidates: Iterable[Any], *, id: Id | None = None, min_version: int | None = None, **options: Any
    ) -> Plan[Json]:
        """With an `id` it explores, and keeps the choice until its reward comes. With none it takes the best."""
        data = bodies.encode(bodies.example(x=x, candidates=list(bodies.many(candidates)), id=id))
        return self._call("POST", "/choose", {"model": self.model, "min_version": min_version} | options, data)

    @planned
    def choose_many(
        self, requests: Iterable[Mapping[str, Any]], *, batch: int = 1000, **options: Any
    ) -> Plan[list[Json]]:
        """What `choose` gives for each `{"x": ..., "candidates": [...]}`, which may have an `id`."""
        answers, query = [], {"model": self.model} | options | {"format": "ndjson"}
        for part in bodies.batches(requests, batch):
            with bodies.placed(part):
                reply = yield from self._call("POST", "/choose", query, part.data)
            common = {key: reply[key] for key in ("version", "warnings") if key in reply}
            answers += [answer | common for answer in reply["choices"]]
        return answers

    # Models

    @planned
    def models(
        self, *, limit: int | None = None, offset: int | None = None, search: str | None = None
    ) -> Plan[list[Json]]:
        """The descriptions, by name: all, or a page of those whose names hold `search`."""
        return self._call("GET", "/models", {"limit": limit, "offset": offset, "search": search})

    @planned
    def describe(self) -> Plan[Json]:
        """The model's spec, version, metrics, size and warnings."""
        return self._call("GET", self._path())

    @planned
    def create(self, spec: Mapping[str, Any] | None = None, **keys: Any) -> Plan[Json]:
        """Raises `Conflict` if the model has learned under another spec."""
        return self._call("PUT", self._path(), data=bodies.encode({**(spec or {}), **keys}))

    @planned
    def copy_of(self, leader: str, **keys: Any) -> Plan[Json]:
        """Create the model as a challenger that starts as a copy of its leader, with keys as for `change`."""
        return self._call("PUT", self._path(), {"copy_of": leader}, bodies.encode(keys), repeatable=False)

    @planned
    def change(self, spec: Mapping[str, Any] | None = None, **keys: Any) -> Plan[Json]:
        """Change keys of the spec, and keep what was learned. Dicts are merged, and None removes a key."""
        return self._call("PATCH", self._path(), data=bodies.encode({**(spec or {}), **keys}))

    @planned
    def reset_metrics(self) -> Plan[Json]:
        return self._call("DELETE", self._path("metrics"))

    @planned
    def delete(self) -> Plan[Json]:
        """The model and its snapshots."""
        return self._call("DELETE", self._path(), repeatable=False)

    @planned
    def fields(self) -> Plan[Json]:
        """Each field that it has learned, with its kind and how often it was seen."""
        return self._call("GET", self._path("fields"))

    @planned
    def weights(self, top: int | None = None) -> Plan[Json]:
        """The largest weights by feature name, or a dictionary's atoms."""
        return self._call("GET", self._path("weights"), {"top": top})

    @planned
    def curve(self) -> Plan[Json]:
        """The test-then-train loss along the stream."""
        return self._call("GET", self._path("curve"))

    @planned
    def thresholds(self) -> Plan[Json]:
        """For two classes: precision and recall by threshold."""
        return self._call("GET", self._path("thresholds"))

    @planned
    def promote(self) -> Plan[Json]:
        """Make the model that this one follows a copy of it. `rollback` is the snapshot that undoes it."""
        return self._call("POST", self._path("promote"), repeatable=False)

    # Snapshots

    @planned
    def snapshot(self) -> Plan[Json]:
        """Take one."""
        return self._call("POST", self._path("snapshots"), repeatable=False)

    @planned
    def snapshots(self) -> Plan[list[Json]]:
        """Oldest first."""
        return self._call("GET", self._path("snapshots"))

    @planned
    def download(self, snapshot: str) -> Plan[bytes]:
        """The file, as `passonce train --out` writes it."""
        return self._file("snapshots", snapshot)

    @planned
    def export(self) -> Plan[bytes]:
        """A file that predicts the same as the model, and holds no example."""
        return self._file("export")

    @planned
    def delete_snapshot(self, snapshot: str) -> Plan[Json]:
        return self._call("DELETE", self._path("snapshots", snapshot), repeatable=False)

    @planned
    def restore(self, snapshot: str | bytes | None = None, *, before: int | datetime | str | None = None) -> Plan[Json]:
        """Replace or create the model: from a snapshot's id, a file's bytes, or its newest snapshot `before` then."""
        when = before.astimezone().isoformat() if isinstance(before, datetime) else before
        id_, data = (snapshot, None) if isinstance(snapshot, str) else (None, snapshot)
        query = {"snapshot": id_, "before": when}
        return self._call("POST", self._path("restore"), query, data, repeatable=False)

    @planned
    def ready(self) -> Plan[bool]:
        """Whether the server answers now, with its models recovered and compiled."""
        try:
            yield from exchange(self._http.build_request("GET", "/ready"), 0, repeatable=True)
        except Unavailable:
            return False
        return True

    def _file(self, *steps: str) -> Plan[bytes]:
        request = self._http.build_request("GET", self._path(*steps))
        return (yield from exchange(request, self.retries, repeatable=True)).content

    def _path(self, *steps: str) -> str:
        return "/".join(["/models", *map(bodies.checked_name, (self.model, *steps))])

    def _call(
        self,
        method: str,
        path: str,
        query: Json | None = None,
        data: bytes | str | None = None,
        headers: dict[str, str] | None = None,
        repeatable: bool = True,
    ) -> Plan[Any]:
        params = bodies.spelled(query or {})
        request = self._http.build_request(method, path, params=params, content=data, headers=headers)
        return content((yield from exchange(request, self.retries, repeatable)))


def _parsed(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    except httpx.InvalidURL:
        pass
    raise BadInput("the server's URL looks like http://127.0.0.1:8000")
