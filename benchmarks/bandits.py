"""Choosing among candidates, beside Vowpal Wabbit: the reward that each earns, and the time that it takes to rank."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import vowpalwabbit

from benchmarks import report, sets
from passonce import Model
from passonce.readers import decisions

DELAY = 20  # decisions made before their rewards come
PEERS = ("--squarecb", "--epsilon 0.05")

Record = dict[str, Any]
Choice = tuple[int, float]  # and its probability


class Game(NamedTuple):
    contexts: list[Record]
    candidates: list[Record]
    rewards: np.ndarray  # of each candidate in each round


class Ours:
    def __init__(self, candidates: list[Record]) -> None:
        self.model, self.candidates = Model(task="choice"), candidates

    def choose(self, contexts: list[Record]) -> list[Choice]:
        asked = [{"id": n, "x": x, "candidates": self.candidates} for n, x in enumerate(contexts)]
        batch = decisions.from_python(asked, self.model.reading(labelled=False)).batch
        return [
            (each["choice"], each["probability"]) for each in self.model.chooser().choose(batch, self.model.version)
        ]

    def learn(self, contexts: list[Record], choices: list[Choice], rewards: list[int]) -> None:
        """As the service does, it keeps only the candidate that was chosen."""
        self.model.learn_decisions(
            {"x": x, "candidates": [self.candidates[choice]], "choice": 0, "probability": probability, "y": y}
            for x, (choice, probability), y in zip(contexts, choices, rewards)
        )


class Peer:
    def __init__(self, candidates: list[Record], options: str) -> None:
        self.vw = vowpalwabbit.Workspace(f"--cb_explore_adf -q ui -b 20 --quiet {options}")
        self.candidates, self.random = [f"|i {as_text(each)}" for each in candidates], np.random.default_rng(0)

    def lines(self, x: Record) -> list[str]:
        return [f"shared |u {as_text(x)}", *self.candidates]

    def choose(self, contexts: list[Record]) -> list[Choice]:
        chances = [np.array(self.vw.predict(self.lines(x))) for x in contexts]
        return [(choice := self.random.choice(p.size, p=p / p.sum()), p[choice]) for p in chances]

    def learn(self, contexts: list[Record], choices: list[Choice], rewards: list[int]) -> None:
        for x, (choice, probability), y in zip(contexts, choices, rewards):
            lines = self.lines(x)
            lines[1 + choice] = f"0:{-y}:{probability} {lines[1 + choice]}"
            self.vw.learn(lines)


def as_text(record: Record) -> str:
    return " ".join(f"{name}{'=' if isinstance(value, str) else ':'}{value}" for name, value in record.items())


def items(count: int) -> list[Record]:
    return [{"item": f"i{k}"} for k in range(count)]


def segments(seed: int, eras: int = 1, rounds: int = 20_000) -> Game:
    """Five kinds of user each click one item in 20 with chance 0.3, and the rest with 0.05. In each era, another."""
    random, chances = np.random.default_rng(seed), np.full((eras, 5, 20), 0.05)
    for era in chances:
        era[np.arange(5), random.permutation(20)[:5]] = 0.3
    kinds, browsers = random.integers(5, size=rounds), random.integers(4, size=rounds)
    contexts = [{"segment": f"s{kind}", "browser": f"b{browser}"} for kind, browser in zip(kinds, browsers)]
    return Game(contexts, items(20), random.random((rounds, 20)) < chances[np.arange(rounds) * eras // rounds, kinds])


def guessing(name: str, folder: Path) -> Game:
    """The reward is 1 for the right class. The numbers are standardised, which only Vowpal Wabbit needs."""
    x, y = sets.load(name, folder).train
    x, classes = ((x - x.mean(axis=0)) / x.std(axis=0)).round(3), np.unique(y)
    contexts = [{f"f{j}": value for j, value in enumerate(row)} for row in x.tolist()]
    return Game(contexts, items(classes.size), y[:, None] == classes)


def play(game: Game, player: Ours | Peer) -> float:
    total = 0
    for start in range(0, len(game.contexts), DELAY):
        choices = player.choose(contexts := game.contexts[start : start + DELAY])
        rewards = [int(game.rewards[n, choice]) for n, (choice, _) in enumerate(choices, start)]
        player.learn(contexts, choices, rewards)
        total += sum(rewards)
    return total / len(game.contexts)


def rewards(folder: Path | None) -> Iterator[list[object]]:
    games = {"segments × items": [segments(seed) for seed in range(3)], "tastes change halfway": [segments(0, 2)]}
    games |= {name: [guessing(name, folder)] for name in ("letter", "usps") if folder}
    for name, several in games.items():
        players: list[Callable[..., Any]] = [Ours, *(lambda each, flags=flags: Peer(each, flags) for flags in PEERS)]
        yield [name, *(float(np.mean([play(game, make(game.candidates)) for game in several])) for make in players)]


def ranking_times() -> list[object]:
    """Each gets its own form of request, made beforehand: dicts, or lines of text."""
    random = np.random.default_rng(0)
    numbers, kinds = random.normal(size=(3000, 25)).round(3).tolist(), random.integers(10, size=(3000, 25)).tolist()
    contexts = [
        {f"n{j}": a[j] for j in range(25)} | {f"c{j}": f"v{b[j]}" for j in range(25)} for a, b in zip(numbers, kinds)
    ]
    candidates = [item | {"topic": f"t{k % 10}", "price": k / 7} for k, item in enumerate(items(200))]
    game = Game(
        contexts, candidates, random.random((3000, 200)) < 0.05 + 0.2 * (np.c_[kinds][:, :1] == np.arange(200) % 10)
    )
    ours, peers = Ours(candidates), [Peer(candidates, flags) for flags in PEERS]
    for player in (ours, *peers):
        play(game, player)
    lines = [peers[0].lines(x) for x in contexts[:200]]
    works: list[Callable[[], object]] = [lambda: [ours.model.choose(x, candidates, id="r") for x in contexts[:200]]]
    works += [lambda vw=peer.vw: [vw.predict(each) for each in lines] for peer in peers]
    return ["ms to rank", *(report.best_of(3, work, time.process_time).seconds * 1000 / 200 for work in works)]


if __name__ == "__main__":
    header = ["", "passonce", *(f"`{flags}`" for flags in PEERS)]
    report.table("Mean reward", header, rewards(report.parser(__doc__).parse_args().data))
    report.table("200 candidates of 3 fields, under a context of 50", header, [ranking_times()])
