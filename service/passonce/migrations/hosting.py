"""A server's part of checkpoints and journals: format 1 knew one stream, Redis's, and had other names."""

from collections.abc import Iterator

from passonce.state import State


def checkpoint(state: State) -> None:
    own = state["hosted"] = state.pop("slot")
    own["cursors"] = {"redis": {"position": own.pop("position"), "refused": own.pop("dead")}}
    own["comparison"], own["dead_letters"] = own.pop("challenge"), own.pop("dead_count")
    if own["comparison"]:
        own["comparison"]["weight"] = float(own["comparison"]["compared"])
    own |= {"asked": 0, "unmatched": 0, "digests": {}}
    for run in own["waiting"].values():
        run["fed"] = [own["fed"]] * len(run["times"])


def record(state: State) -> None:
    for event in events_of(state):
        if event["kind"] == "streamed":
            event["source"] = "redis"
        elif event["kind"] == "follow":
            event["losses"] = event.pop("marks")


def events_of(state: State) -> Iterator[State]:
    for event in state.get("events", {}).values():
        yield event
        yield from events_of(event)
