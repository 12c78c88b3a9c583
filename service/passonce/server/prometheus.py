"""/metrics."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import nlargest
from itertools import accumulate

import msgspec
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from passonce.server.models import Models
from passonce.state import Json

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
DETAILED = 1000  # the models used last; the others have only their counts and warnings
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Latency:
    """A histogram for the event loop alone, so without the locks that make the library's own slow."""

    def __init__(self) -> None:
        self.counts, self.seconds = [0] * (len(BUCKETS) + 1), 0.0

    def buckets(self) -> list[tuple[str, int]]:
        return list(zip([*map(str, map(float, BUCKETS)), "+Inf"], accumulate(self.counts)))


class Gauges(Collector):
    def __init__(self, models: Models) -> None:
        self.models = models
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.latencies: defaultdict[tuple[str, str, int], Latency] = defaultdict(Latency)

    def observe(self, route: str, model: str, status: int, seconds: float) -> None:
        known = model in self.models.store.writers  # a label is never a stranger's text
        latency = self.latencies[route, model if known else "", status]
        latency.counts[bisect_left(BUCKETS, seconds)] += 1
        latency.seconds += seconds

    def text(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        examples = CounterMetricFamily("passonce_examples", "Examples learned: the model's version.", labels=["model"])
        dead = CounterMetricFamily("passonce_dead_letters", "Stream entries that were refused.", labels=["model"])
        quality = _gauge("metric", "Test-then-train metrics.", "metric", "span")
        size = _gauge("size", "Bytes of state, features, support vectors.", "of")
        warnings = _gauge("warnings", "Warnings listed on the model.", "kind")
        pending = _gauge("pending_labels", "Predictions that wait for a label.")
        queued = _gauge("queued_bytes", "Work accepted and not yet learned.")
        unmatched = CounterMetricFamily(
            "passonce_unmatched_labels", "Stream labels for no waiting id.", labels=["model"]
        )
        writers = dict(self.models.store.writers)
        detailed = set(nlargest(DETAILED, writers, lambda name: writers[name].used))
        for model in map(msgspec.json.decode, self.models.describe_all(sorted(writers))):
            name, metrics, writer = model["name"], model["metrics"], writers[model["name"]]
            examples.add_metric([name], model["version"])
            _add(warnings, name, Counter(warning["kind"] for warning in model["warnings"]))
            if name in detailed or writer.summary.dead_letters:
                dead.add_metric([name], writer.summary.dead_letters)
            if name in detailed:
                unmatched.add_metric([name], model.get("unmatched_labels", 0))
                pending.add_metric([name], model["pending"])
                queued.add_metric([name], writer.backlog)
                _add(quality, name, metrics, "all")
                _add(quality, name, metrics.get("recent", {}), "recent")
                _add(size, name, model["size"])
        yield from (self._latency(detailed), examples, quality, size, warnings, pending, queued, dead, unmatched)
        yield GaugeMetricFamily(
            "passonce_loaded_models", "Models in memory.", sum(bool(w.hosted) for w in writers.values())
        )
        for scheduler in self.models.schedulers:
            source = scheduler.source
            lag = _gauge(f"{source.name}_lag_entries", "Stream entries not yet read.")
            for name, consumer in list(scheduler.consumers.items()):
                if name in detailed or consumer.lag:
                    lag.add_metric([name], consumer.lag)
            yield lag
            yield GaugeMetricFamily(f"passonce_{source.name}_up", "Whether the broker answers.", source.health.up)

    def _latency(self, detailed: set[str]) -> Metric:
        about, labels = "Time to answer /learn and /predict.", ["route", "model", "status"]
        family = HistogramMetricFamily("passonce_request_seconds", about, labels=labels)
        for (route, model, status), latency in self.latencies.copy().items():
            if model and model not in detailed:
                self.latencies.pop((route, model, status), None)
            else:
                family.add_metric([route, model, str(status)], latency.buckets(), latency.seconds)
        return family


def _gauge(name: str, about: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"passonce_{name}", about, labels=["model", *labels])


def _add(family: GaugeMetricFamily, model: str, values: Json, *labels: str) -> None:
    for key, value in values.items():
        if isinstance(value, int | float):
            family.add_metric([model, key, *labels], value)
