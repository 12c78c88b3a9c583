"""Metrics and the learning curve count weights, where each row counted as 1; and scores are binned more finely."""

import numpy as np

from passonce.state import State


def weigh_metrics(state: State) -> None:
    _weigh_curve(state["curve"])
    learner = state["learner"]
    if (metrics := learner.get("metrics")) is None:
        return
    if "history" in learner:  # a dictionary's
        _weigh_tally(learner["history"])
    _weigh_tally(metrics.get("tally", metrics))
    if "by_tag" in metrics:
        metrics["by_tag"] = metrics["by_tag"].astype(np.float64)
    if "scores" in metrics:
        classes, scores = metrics["classes"].astype(np.float64), metrics.pop("scores")
        used = np.flatnonzero(scores.any(axis=1))
        bins = 4 * (used - 768) + 2  # each became four, and its rows go to the middle
        metrics["ranking"] = {"bins": bins.astype(np.int32), "weights": scores[used].astype(np.float64)}
        rows = metrics["tally"]["count"]
        metrics |= {"classes": classes, "rows": rows, "seen": np.append(classes[:, 0], float(rows))}


def _weigh_tally(tally: State) -> None:
    tally["totals"] = np.append(tally["totals"], float(tally["count"]))
    tally["latest"] = np.vstack([tally["latest"], np.ones(tally["latest"].shape[1])])


def _weigh_curve(curve: State) -> None:
    count, points = curve["count"], 128
    span = 16 << (max(count - 1, 0) // (16 * points)).bit_length()
    curve["start"] = 0
    curve["sums"] = np.vstack([curve["sums"], np.diff(np.minimum(np.arange(points + 1.0) * span, count))])
