"""All that changes one model passes through its writer, in order: events are journalled, applied, and then answered."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from passonce import files, limits
from passonce.errors import BadSnapshot, PassonceError, Unavailable
from passonce.state import Json
from passonce.store import events, recovery
from passonce.store.events import Event
from passonce.store.folder import ATTEMPTS, Folder
from passonce.store.hosted.applying import apply
from passonce.store.hosted.learning import Failed
from passonce.store.hosted.model import Forward, HostedModel, Summary

log = logging.getLogger("passonce")

RECORD_BYTES = 8 * 2**20  # past this, queued events wait for the next sync
SEGMENT_BYTES = limits.JOURNAL_BYTES * 3 // 8  # two segments are kept, and each may run over by a record
REPLAY_SECONDS = 2.0  # of work since the last checkpoints, which a recovery would have to repeat; for all models
IDLE_SHARE = 0.05  # of those, which loading one idle model may take
THREADS = 32

_threads = ThreadPoolExecutor(THREADS, "writer")


class Job(NamedTuple):
    work: Event | Callable[[], Any]
    size: int
    done: Future[Any]


class Writer:
    """It borrows a thread while there is work. An idle model is put away: only its summary stays in memory."""

    active: ClassVar[set["Writer"]] = set()  # those with events since they last rested
    busy: ClassVar[set["Writer"]] = set()  # those that have a thread, or wait for one

    def __init__(self, name: str, path: Path, sync: bool, forward: Forward, changed: Callable[[str], None]) -> None:
        """`changed` is told the name whenever there is a new summary."""
        self.name, self.forward, self.changed = name, forward, changed
        self.folder, self.summary = Folder(path, sync), Summary()
        self.hosted: HostedModel | None = None  # while it is loaded
        self.broken: str | None = None  # why the model could not be recovered
        self.backlog = 0  # bytes of jobs that wait
        self.used = 0.0  # when it was last asked for
        self._jobs: deque[Job] = deque()
        self._guard = threading.Lock()
        self.closed = self._overfull = self._failing = False
        self._work = self._checkpoint_seconds = 0.0

    def submit(self, work: Event | Callable[[], Any]) -> Future[Any]:
        """An event's outcome, once it is on disk and applied; or a function's, called in its turn."""
        job = Job(work, 1 if callable(work) else events.size_of(work), Future())
        job.done.set_running_or_notify_cancel()  # a sender who leaves cannot take it back
        if isinstance(work, events.Delete):
            self.stop_following()
        with self._guard:
            if self.closed:
                raise Unavailable("the server is shutting down")
            self.backlog += job.size
            self._jobs.append(job)
            if self not in self.busy:
                self.busy.add(self)
                _threads.submit(self._run)
        return job.done

    def load(self) -> Future[HostedModel]:
        self.used = time.time()
        return self.submit(self._loaded)

    def loaded(self) -> HostedModel:
        """For a thread that may wait."""
        self.used = time.time()
        return self.hosted or self.load().result()

    def describe(self) -> msgspec.Raw:
        """As JSON, and without loading it."""
        hosted, summary = self.hosted, self.summary
        if not summary.description or (hosted and self.backlog):
            summary.description = msgspec.json.encode((hosted or self.loaded()).describe()).decode()
        return msgspec.Raw(summary.description)

    def spec(self) -> Json:
        hosted = self.hosted
        return (
            msgspec.to_builtins(hosted.require_model().spec) if hosted else msgspec.json.decode(self.describe())["spec"]
        )

    def stop_following(self) -> None:
        """It is about to be deleted, so it need not catch up with its leader first."""
        if hosted := self.hosted:
            hosted.doomed = True
        with self._guard:
            dropped = [job for job in self._jobs if isinstance(job.work, events.Forwarded)]
            self._jobs = deque(job for job in self._jobs if not isinstance(job.work, events.Forwarded))
            self.backlog -= sum(job.size for job in dropped)

    def recover(self) -> None:
        """At the start. A model that has rested since its last event is not loaded."""
        if summary := self.folder.read_summary():
            self.used, self.folder.bytes = summary.used, summary.bytes
            self._publish(summary)
            return
        self.folder.remove_drafts()
        self.active.add(self)
        self._load(wary=True)
        self.used = self.folder.changed

    def rest(self, put_away: bool = False) -> None:
        """A job for a pause: write down what spares the next start this model, and let go of its file."""
        if self in self.active and (hosted := self.hosted):
            if self._slow_to_replay(IDLE_SHARE) or (self.closed and self.folder.journal.size):
                self._checkpoint()
            self.folder.journal.finish()
            if hosted.model:
                self.folder.bytes = msgspec.json.decode(self.describe())["size"]["bytes"] + hosted.waiting.bytes
            self.summary.used, self.summary.bytes = self.used, self.folder.bytes
            self.folder.write_summary(self.summary)
        self.active.discard(self)
        if put_away and not self._jobs:
            self.hosted, self.folder.history.points = None, []

    def close(self) -> Future[None]:
        """Finish what was accepted, and take no more."""

        def last() -> None:
            self.closed = True
            if self.folder.journal.size:
                self.active.add(self)
            self.rest()

        return self.submit(last)

    def _run(self) -> None:
        """It keeps its thread, and so its processor's cache, unless other models wait for one."""
        while self._take_turn():
            if len(self.busy) > THREADS:
                _threads.submit(self._run)
                return

    def _take_turn(self) -> bool:
        """One sync's worth of jobs. Returns whether there are more."""
        jobs = self._take()
        try:
            if jobs and callable(work := jobs[0].work):
                outcomes = [work()]
            else:
                outcomes = self._commit([job.work for job in jobs]) if jobs else []  # type: ignore[misc]
        except PassonceError as error:
            outcomes = [error] * len(jobs)
        except OSError as error:
            log.error("%s: cannot use the disk: %s", self.name, error)
            outcomes = [files.disk_error(error)] * len(jobs)
        except Exception as error:
            log.exception("%s: the writer failed", self.name)
            outcomes = [Unavailable(f"the server failed, and may or may not have stored this: {error!r}")] * len(jobs)
        with self._guard:
            self.backlog -= sum(job.size for job in jobs)
            if not (more := bool(self._jobs)):
                self.busy.discard(self)
        for job, outcome in zip(jobs, outcomes):
            (job.done.set_exception if isinstance(outcome, PassonceError) else job.done.set_result)(outcome)
        return more

    def _take(self) -> list[Job]:
        """A function goes alone. So does an event for a broken model, since only some are let through."""
        with self._guard:
            jobs = [self._jobs.popleft()] if self._jobs else []
            size = RECORD_BYTES if not jobs or callable(jobs[0].work) or self.broken else jobs[0].size
            while self._jobs and size < RECORD_BYTES and not callable(self._jobs[0].work):
                jobs.append(self._jobs.popleft())
                size += jobs[-1].size
        return jobs

    def _commit(self, group: list[Event]) -> list[Any]:
        self.used, folder = time.time(), self.folder
        if not (self.hosted or self.broken):
            self._load()
        if self.broken and isinstance(group[0], events.Restore | events.Delete | events.Adopt):
            folder.set_aside()
            self.broken = None
        hosted = self._loaded()
        self.active.add(self)
        if self._overfull and not self._checkpoint():
            raise OSError("the journal is at its limit, and no checkpoint can be written")
        began, fed, kinds = time.thread_time(), hosted.fed, events.kinds_of(group)
        try:
            outcomes = self._journal_and_apply(hosted, group, not self._failing and kinds <= {events.Learn})
        except Failed as failure:
            log.error("%s: an event raised, and is left out", self.name, exc_info=failure.__cause__)
            return self._reload({failure.step: {failure.part}})
        finally:
            hosted.doomed &= events.Delete not in kinds
        self._work += time.thread_time() - began
        folder.note_history(hosted, kinds, fed, folder.generation)
        if hosted.model and not self.summary.exists:
            log.info("%s: created, with the learner %s", self.name, hosted.model.spec.learner)
        self._publish(hosted.summary())
        if events.Delete in kinds:
            self._checkpoint(times=2)  # the second prunes the last of the deleted model
        elif kinds & events.REPLACING or events.Checkpoint in kinds:
            self._checkpoint()
        elif folder.journal.size > SEGMENT_BYTES or self._slow_to_replay(max(1 / len(self.active), IDLE_SHARE)):
            self._checkpoint()  # before the reply, so that what was acknowledged is always quick to recover
        return outcomes

    def _journal_and_apply(self, hosted: HostedModel, group: list[Event], meanwhile: bool) -> list[Any]:
        """Plain examples are learned while their record is written, and challengers hear of them only after.

        If that write fails the model is loaded anew, which is slow, and so is not risked again until one has worked.
        """
        held: list[events.Forwarded] = []
        self._failing, steps = True, hosted.steps
        try:
            hosted.forward = held.append if meanwhile else self.forward
            with self.folder.appending(hosted, group, meanwhile):
                outcomes = [apply(hosted, event) for event in group]
        except Exception as error:
            if hosted.steps > steps and not isinstance(error, Failed):
                self._reload({})
            raise
        finally:
            hosted.forward = self.forward
        self._failing = False
        for event in held:
            self.forward(event)
        return outcomes

    def _loaded(self) -> HostedModel:
        if not (self.hosted or self.broken):
            self._load()
        if self.hosted is None:
            raise Unavailable(self.broken or "")
        return self.hosted

    def _load(self, wary: bool = False) -> None:
        try:
            self._reload({}, wary)
        except (BadSnapshot, OSError) as error:
            if getattr(error, "errno", None) in files.SHORTAGES:
                raise
            self.broken = f"the model {self.name!r} could not be recovered: {error}. Restore a snapshot, or delete it"
            log.error("%s", self.broken)
            self.active.discard(self)
            self.changed(self.name)

    def _reload(self, poisoned: dict[int, set[int]], wary: bool = False) -> list[Any]:
        """Rebuild the model from disk. Returns the outcomes of the last record's events."""
        live, began, folder = bool(poisoned), time.thread_time(), self.folder
        forward = self.forward if live else None  # or else the challengers have had it all, or are not there yet
        try:
            found = recovery.recover(folder, lambda: HostedModel(self.name, folder.kept, forward), poisoned, wary)
        except BaseException:
            self.hosted = None  # it may be half changed
            raise
        self._work = time.thread_time() - began if folder.journal.size else 0.0
        if found.damage:
            found.report()
        if poisoned and not live:
            found.hosted.warn("damage", "journalled examples made the learner raise, and were left out: see the log")
        found.hosted.forward, found.hosted.poisoned, self.hosted = self.forward, {}, found.hosted
        if found.damage or poisoned:
            folder.history.forget_journals(found.base)
        if found.damage or poisoned or found.replaced:
            self.active.add(self)
            self._checkpoint(times=2)  # so that no recovery meets it again
        if wary:
            (folder.path / ATTEMPTS).unlink(missing_ok=True)
        if self in self.active:
            self._publish(found.hosted.summary())
        return found.outcomes

    def _publish(self, summary: Summary) -> None:
        self.summary = summary
        self.changed(self.name)

    def _slow_to_replay(self, share: float) -> bool:
        """Whether a replay would take this share of a recovery, and far longer than loading a checkpoint."""
        return self._work > max(REPLAY_SECONDS * share, 3 * self._checkpoint_seconds)

    def _checkpoint(self, times: int = 1) -> bool:
        assert self.hosted
        began, written = time.monotonic(), True
        times += self.folder.journal.size > limits.JOURNAL_BYTES // 2  # too large to keep as the older segment
        try:
            for _ in range(times):
                self.folder.checkpoint(self.hosted)
        except OSError as error:
            log.error("%s: cannot write a checkpoint, so the journal goes on: %s", self.name, error)
            written = False
        self._work, self._checkpoint_seconds = 0.0, time.monotonic() - began
        self._overfull = (
            not written and self.folder.journal_bytes() > limits.JOURNAL_BYTES - SEGMENT_BYTES - RECORD_BYTES
        )
        return written
