"""One untuned pass on raw values, beside tuned batch fits and one pass of Vowpal Wabbit and of River."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import boosting, report, rivals, sets
from benchmarks.sets import Data
from passonce import Model

TABLES = (
    *("bank_marketing", "adult_raw", "credit_default", "amazon_access", "insteval", "letter", "bikes"),
    *("california_housing", "casp", "traffic", "protein", "flights", "covtype"),
)
WIDE = ("a9a", "usps", "waveform", "rcv1", "sms_spam", "reuters21578", "movie_polarity_text", "movie_polarity_svm")
PEERS = {  # each one's package, and its test loss
    "linear fit": ("scikit-learn", lambda data: rivals.loss(rivals.batch_fit(data), data.test.y)),
    "LightGBM's defaults": ("lightgbm", lambda data: boosting.test_loss(data, {})),
    "Vowpal Wabbit": ("vowpalwabbit", lambda data: rivals.loss(rivals.vowpal_wabbit(data).one_pass(data), data.test.y)),
    "River": ("river", lambda data: rivals.loss(rivals.river(data).one_pass(data), data.test.y)),
    "River's forest": ("river", lambda data: rivals.loss(rivals.river_forest(data).one_pass(data), data.test.y)),
}
MANY_IDS = ("amazon_access", "insteval", "flights")  # River's forest is too slow on these to wait for
BESIDE_TREES, BESIDE_LINEAR = ("LightGBM's defaults", "River's forest", "linear fit"), ("Vowpal Wabbit", "River")


def one_pass(data: Data, **spec: Any) -> float:
    """The test loss after one pass; on a stream, the test-then-train loss."""
    model = Model(spec, task=data.task)
    model.learn(*data.train)
    if data.test is None:
        return model.metrics["rmse"] ** 2 if data.kind == "regression" else model.metrics["log_loss"]
    return rivals.loss(guesses(model, data.test.x), data.test.y)


def guesses(model: Model, x: Any) -> np.ndarray:
    answers = model.predict(x)
    if model.task == "regression":
        return np.array([[answer["y"]] for answer in answers])
    keys = sorted(answers[0]["proba"], key=int)
    return np.array([[answer["proba"][key] for key in keys] for answer in answers])


def shown(loss: float, data: Data) -> str:
    """Log loss, or RMSE."""
    value = loss**0.5 if data.kind == "regression" else loss
    return "diverges" if value >= 1e9 else f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"


def excess(loss: float, best: float) -> str:
    share = loss / best - 1
    return f"{share:+.1%}" if abs(share) < 1 else f"{share:+,.0%}" if share < 100 else "diverges"


def peer_loss(name: str, data: Data, peer: str) -> float:
    package, loss = PEERS[peer]
    return report.kept(f"{name} {peer}", package, lambda: loss(data))


def tuned_settings(name: str, data: Data) -> boosting.Settings:
    return report.kept(f"{name} settings", "lightgbm", lambda: boosting.tuned_settings(data))


def tuned_loss(name: str, data: Data) -> float:
    """The defaults stand in where they prove better on the test rows, which favours LightGBM."""
    tuned = report.kept(f"{name} tuned", "lightgbm", lambda: boosting.test_loss(data, tuned_settings(name, data)))
    return min(tuned, peer_loss(name, data, "LightGBM's defaults"))


def loaded(names: tuple[str, ...], folder: Path, chosen: list[str] | None) -> Iterator[tuple[str, Data]]:
    return ((name, sets.load(name, folder)) for name in names if not chosen or name in chosen)


def made_up() -> Iterator[tuple[str, Data]]:
    yield "made-up clicks", Data("binary", sets.clicks(50_000), sets.clicks(20_000, seed=1))
    yield "made-up documents", Data("binary", sets.rcv1_like(15_000), sets.rcv1_like(10_000, seed=1))


def main() -> None:
    arguments = report.comparing(report.parser(__doc__)).parse_args()
    folder, learners = arguments.data, arguments.learners

    def row(name: str, data: Data, best: float, peers: tuple[str, ...]) -> list[object]:
        own = [excess(one_pass(data, learner=learner), best) for learner in learners]
        others = (None if "forest" in peer and name in MANY_IDS else peer for peer in peers)
        return [
            name,
            data.train.rows,
            shown(best, data),
            *own,
            *(p and excess(peer_loss(name, data, p), best) for p in others),
        ]

    title = "'s test log loss or RMSE, and the others' excess log loss or squared error"
    if folder:
        rows = (row(*pair, tuned_loss(*pair), BESIDE_TREES) for pair in loaded(TABLES, folder, arguments.sets))
        report.table(f"Tuned LightGBM{title}", ["set", "rows", "tuned LightGBM", *learners, *BESIDE_TREES], rows)
    pairs = loaded(WIDE, folder, arguments.sets) if folder else made_up()
    rows = (row(*pair, peer_loss(*pair, "linear fit"), BESIDE_LINEAR) for pair in pairs)
    report.table(f"A tuned linear fit{title}", ["set", "rows", "linear fit", *learners, *BESIDE_LINEAR], rows)


if __name__ == "__main__":
    main()
