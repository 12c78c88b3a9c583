"""passonce demo"""

import itertools
import math
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from passonce.cli.serve import flag

CHOICES = {
    "topic": ["travel", "finance", "games", "fashion", "food"],
    "device": ["phone", "laptop", "tablet"],
    "site": ["news", "sport", "weather", "forum"],
}
SEASON = 12_000  # impressions, after which tastes change
ROWS, SECONDS = 100, 0.1  # in a request, and between two


@click.command()
@flag("port", default=8000, type=click.IntRange(0, 65535), help="The port to listen on.")
def demo(port: int) -> None:
    """Serve a made-up stream of ad clicks that drifts, to watch on the dashboard. Nothing is kept."""
    from passonce.server import app
    from passonce.server.settings import Settings

    with tempfile.TemporaryDirectory(prefix="passonce-demo-") as folder:
        app.serve(Settings(Path(folder), port=port, sync=False), beside=_feed)


def impressions() -> Iterator[dict[str, Any]]:
    """Price and position always matter alike. With each season people tire of what they liked."""
    chance = random.Random(0)
    taste = {choice: 2 * (-1) ** n / (1 + n / 2) for choices in CHOICES.values() for n, choice in enumerate(choices)}
    while True:
        for _ in range(SEASON):
            shown = {field: chance.choice(choices) for field, choices in CHOICES.items()}
            price, position = round(chance.uniform(1, 100), 2), chance.randint(1, 5)
            odds = math.exp(0.5 - price / 50 - position / 2 + sum(taste[choice] for choice in shown.values()))
            clicked = chance.random() < odds / (1 + odds)
            yield {"x": {**shown, "price": price, "position": position}, "y": "click" if clicked else "skip"}
        taste = {choice: chance.gauss(-0.8 * liking, 0.8) for choice, liking in taste.items()}


def _feed(url: str) -> None:
    import httpx

    click.echo(f"Open {url} to watch the model learn. Ctrl-C stops it.")
    stream = impressions()
    with httpx.Client(base_url=url, timeout=None, trust_env=False) as server:
        try:
            for request in itertools.count():
                server.post("/learn", params={"model": "clicks"}, json=list(itertools.islice(stream, ROWS)))
                if request == 30:  # not at once, since a new learner may have to be compiled
                    server.put("/models/clicks-sgd", json={"learner": "sgd", "follows": "clicks"})
                time.sleep(SECONDS)
        except httpx.TransportError:  # the server is stopping
            return
