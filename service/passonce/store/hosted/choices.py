"""Choices that wait for their rewards. Only the chosen candidate is kept, and an id that waits keeps its choice."""

import base64
import dataclasses

import numpy as np
import xxhash

from passonce.data.batch import Batch, Labels
from passonce.data.inputs.decisions import Decisions
from passonce.errors import Conflict, shown
from passonce.state import Json
from passonce.store.events import Decide
from passonce.store.hosted.learning import wait
from passonce.store.hosted.model import HostedModel

SCORES_KEPT = 100  # a retry with more candidates gets its choice again, beside today's scores


def decided(batch: Batch, answers: list[Json], time: float, version: int) -> Decide:
    """The event for decisions that all have an id, and were answered so."""
    choices, probabilities = (np.array([answer[key] for answer in answers]) for key in ("choice", "probability"))
    x, served = dataclasses.replace(batch.x, choices=choices, probabilities=probabilities), []
    for d, answer in enumerate(answers):
        choice, best, scores = answer["choice"], answer["ranking"][0], answer["scores"]
        made = {"choice": choice, "probability": answer["probability"], "candidate": _candidate(x, d, choice)}
        made |= {"offer": _offer(x, d), "expected": [scores[best], scores[choice], float(best == choice)]}
        kept = {"scores": base64.b64encode(np.array(scores, "<f8").data).decode()} if len(scores) <= SCORES_KEPT else {}
        served.append(made | kept)
    return Decide(
        Batch(x, Labels.of([None] * len(batch)), batch.weights, batch.lines, batch.ids), served, time, version
    )


def decide(hosted: HostedModel, event: Decide) -> list[Json]:
    """For each decision, the keys in which its answer must repeat an earlier one.

    That is settled here, in the order of events, so that two tries which race, on any replicas, get one choice.
    """
    model, batch = hosted.require_model(), event.batch
    if not model.takes("decisions"):
        raise Conflict("the model was replaced by one that does not choose")
    new: dict[str, int] = {}
    repeated: list[Json] = []
    for d, id_ in enumerate(batch.ids or ()):
        assert id_ is not None
        entry = hosted.waiting.entries.get(id_)
        earlier = entry.served if entry else event.served[new[id_]] if new.setdefault(id_, d) != d else None
        repeated.append(_again(earlier, event, d) if earlier else {})
    with hosted.lock:
        model.settle(batch.input)
    if new:
        whole = batch if len(new) == len(batch) else batch.take(np.array(list(new.values())))
        narrowed = dataclasses.replace(whole, x=whole.x.only_chosen())
        wait(hosted, narrowed, [event.served[d] for d in new.values()], event.time, event.version, whole)
    return repeated


def _again(earlier: Json, event: Decide, d: int) -> Json:
    x, again = event.batch.x, {"choice": earlier["choice"], "probability": earlier["probability"]}
    if earlier["offer"] == event.served[d]["offer"]:
        if "scores" not in earlier:
            return again
        scores = np.frombuffer(base64.b64decode(earlier["scores"]), "<f8")
        return again | {"ranking": np.argsort(-scores, kind="stable").tolist(), "scores": scores.tolist()}
    for place in range(x.ends[d + 1] - x.ends[d] - 1):
        if _candidate(x, d, place) == earlier["candidate"]:
            return again | {"choice": place}
    waits = f"the id {shown((event.batch.ids or [])[d])} waits for the reward of a candidate that is not among these"
    raise Conflict(f"{waits}: give each decision an id of its own", int(event.batch.lines[d]))


def _offer(x: Decisions, d: int) -> str:
    return _digest(x, x.ends[d] + 1, x.ends[d + 1])


def _candidate(x: Decisions, d: int, place: int) -> str:
    return _digest(x, row := x.ends[d] + 1 + place, row + 1)


def _digest(x: Decisions, start: int, stop: int) -> str:
    rows = x.rows.slice(start, stop)
    return xxhash.xxh3_64_hexdigest(rows.indptr.tobytes() + rows.keys.tobytes() + rows.values.tobytes())
