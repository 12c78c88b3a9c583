"""Learning a file in the background. The model is served only once it is whole, so a failure leaves nothing behind."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from passonce import files, training
from passonce.data.batch import Batch
from passonce.errors import BadInput, Conflict, PassonceError
from passonce.metrics.losses import Losses
from passonce.model import Model
from passonce.server.models import Models
from passonce.server.routes import management
from passonce.state import Json
from passonce.store import events
from passonce.store.hosted.sample import Sample

log = logging.getLogger("passonce")


class Watched(Model):
    """A model that shows each batch to a watcher, which may refuse it, before it learns it."""

    watcher: Callable[[Model, Batch], None]

    def learn_checked(self, batch: Batch, *arguments: Any, **options: Any) -> Losses:
        self.watcher(self, batch)
        return super().learn_checked(batch, *arguments, **options)


class Sent(training.Files):
    def name(self, number: int) -> str:
        return "the file"  # its path is the server's own affair


class Job:
    def __init__(self, models: Models, name: str, path: str, options: Mapping[str, str]) -> None:
        self.models, self.name, self.sample = models, name, Sample()
        self.files = Sent([path], options, lambda *_: self._require_wanted())
        self.state = "learning"
        self.progress: Json = {"examples": 0}  # it is replaced and never changed, since another thread reads it

    async def start(self) -> None:
        """Whatever can be refused at once is. A model that has learned nothing lends its spec."""
        options, spec = self.files.options, await self._spec_of_free_name()
        spec |= {"learner": "crf"} if options["format"] == "conll" and spec.get("learner", "auto") == "auto" else {}
        model = await asyncio.to_thread(Watched, spec | ({"task": options["task"]} if "task" in options else {}))
        model.watcher = self._watch
        self.files.readings(model)
        self._task = asyncio.create_task(self._run(model))

    def cancel(self) -> None:
        if self.state == "learning":
            self.state = "cancelled"

    def report(self) -> Json:
        left_out = {"skipped": self.files.skipped, "reasons": self.files.reasons}
        return {"model": self.name, "state": self.state, **self.progress, **left_out}

    async def _spec_of_free_name(self) -> Json:
        store, name = self.models.store, self.name
        store.check_new(name)
        if not store.exists(name):
            return {}
        if not (hosted := await self.models.get_if_sound(name)) or (old := hosted.require_model()).version:
            raise Conflict(f"there is a model {name!r} already: choose another name, or delete it first")
        return msgspec.to_builtins(old.spec)

    async def _run(self, model: Watched) -> None:
        try:
            trained = await asyncio.to_thread(training.train, model, self.files, training.Plan())
            snapshot = await asyncio.to_thread(model.to_bytes)
            await self._spec_of_free_name()
            self._require_wanted()
            await management.restore(self.models, self.name, snapshot)
            if sample := self.sample.batch():
                await self.models.submit(self.name, events.Sampled(sample))
            self.progress = _progress(model) | {"shuffled": trained.was_sorted, "warnings": self.files.warnings(model)}
            self.state = "done"
        except PassonceError as error:
            self._fail(str(error))
        except OSError as error:
            self._fail(str(files.disk_error(error)))
        except Exception:
            log.exception("%s: learning a file failed", self.name)
            self._fail("the server failed; its log has the cause")
        finally:
            self.cancel()  # if the server is stopping, so must the thread

    def _watch(self, model: Model, batch: Batch) -> None:
        self._require_wanted()
        self.models.store.check_growth(self.name, model, batch)
        self.sample.add(batch.counted())
        self.progress = _progress(model)

    def _require_wanted(self) -> None:
        if self.state != "learning":
            raise BadInput("it was cancelled")

    def _fail(self, detail: str) -> None:
        self.progress, self.state = self.progress | {"detail": detail}, "failed"


def _progress(model: Model) -> Json:
    return {"examples": model.version, "curve": model.curve(), "metrics": model.metrics}
