"""The one thread that changes a model: it journals events, applies them, and only then lets their senders know."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from passonce import limits
from passonce.errors import BadSnapshot, PassonceError, Unavailable, disk_error
from passonce.store import events
from passonce.store.events import Event
from passonce.store.folder import Folder, record_of
from passonce.store.hosted.applying import apply
from passonce.store.hosted.learning import Failed
from passonce.store.hosted.model import Forward, HostedModel

log = logging.getLogger("passonce")

RECORD_BYTES = 8 * 2**20  # past this, queued events wait for the next sync
SEGMENT_BYTES = limits.JOURNAL_BYTES * 3 // 8  # two segments are kept, and each may run over by a record
REPLAY_SECONDS = 2.0  # of work since the last checkpoints, which a recovery would have to repeat; for all models
IDLE_SECONDS = 2.0


class Job(NamedTuple):
    event: Event
    size: int
    done: Future[Any]


class Writer:
    """Its thread runs only while there is work, so an idle model holds neither a thread nor an open file."""

    running: ClassVar[set["Writer"]] = set()

    def __init__(self, name: str, path: Path, sync: bool, forward: Forward, changed: Callable[[str], None]) -> None:
        """`changed` is told the name when the model may have come, gone or been replaced."""
        self.name, self.forward, self.changed = name, forward, changed
        self.folder = Folder(path, sync)
        self.hosted = HostedModel(name, self.folder.kept, forward)
        self.broken: str | None = None  # why the model could not be recovered
        self.backlog = 0  # bytes of events that wait
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._guard = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = self._overfull = False
        self._work = self._checkpoint_seconds = 0.0

    def submit(self, event: Event) -> Future[Any]:
        """The event's outcome, once it is on disk and applied."""
        job = Job(event, events.size_of(event), Future())
        job.done.set_running_or_notify_cancel()  # a sender who leaves cannot take it back
        with self._guard:
            if self._closed:
                raise Unavailable("the server is shutting down")
            self.backlog += job.size
            self._jobs.put(job)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name=f"writer {self.name}")
                self.running.add(self)
                self._thread.start()
        return job.done

    def close(self) -> None:
        """Finish what was accepted."""
        with self._guard:
            self._closed, thread = True, self._thread
            self._jobs.put(None)
        if thread:
            thread.join()

    def recover(self) -> None:
        began = time.thread_time()
        try:
            self._reload()
        except (BadSnapshot, OSError) as error:
            self.broken = f"the model {self.name!r} could not be recovered: {error}. Restore a snapshot, or delete it"
            log.error("%s", self.broken)
        self._work = time.thread_time() - began if self.folder.journal.size else 0.0

    def repeat(self, forward: Forward) -> None:
        """Feed the examples that are still in the journal once more, for a challenger that a crash left behind."""
        self.folder.recover(lambda: HostedModel(self.name, None, forward), {}, oldest_first=True)

    def _reload(self) -> list[Any]:
        """Rebuild the hosted model from disk. Returns the outcomes of the last record's events."""
        starting = not self.hosted.steps
        forward = None if starting else self.forward  # the challengers are not there yet
        recovery = self.folder.recover(lambda: HostedModel(self.name, self.folder.kept, forward), self.hosted.poisoned)
        recovery.hosted.forward = self.forward
        if recovery.damage:
            recovery.report()
        if starting and self.hosted.poisoned:
            recovery.hosted.warn("damage", "journalled examples made the learner raise, and were left out: see the log")
        self.hosted = recovery.hosted
        if recovery.damage or self.hosted.poisoned:
            self._checkpoint(times=2)  # so that no recovery meets it again
            self.hosted.poisoned = {}
        return recovery.outcomes

    def _run(self) -> None:
        while True:
            while jobs := self._take():
                try:
                    outcomes = self._commit([job.event for job in jobs])
                except OSError as error:
                    log.error("%s: cannot write the journal: %s", self.name, error)
                    outcomes = [disk_error(error)] * len(jobs)
                except Exception as error:
                    log.exception("%s: the writer failed", self.name)
                    outcomes = [Unavailable(f"the server could not store this: {error!r}")] * len(jobs)
                self.changed(self.name)
                with self._guard:
                    self.backlog -= sum(job.size for job in jobs)
                for job, outcome in zip(jobs, outcomes):
                    (job.done.set_exception if isinstance(outcome, PassonceError) else job.done.set_result)(outcome)
                del jobs, outcomes, job, outcome  # or they would be held while the thread waits
            if self._slow_to_replay(limits.MODELS) or (self._closed and self.folder.journal.size):
                self._checkpoint()
            with self._guard:
                if not self.backlog:
                    self.folder.journal.close()
                    self._thread = None
                    self.running.discard(self)
                    return

    def _take(self) -> list[Job]:
        """The jobs that will share one sync. None, after a wait, when there are none."""
        jobs: list[Job] = []
        size = 0
        try:
            while size < RECORD_BYTES and (job := self._jobs.get(not (jobs or self._closed), IDLE_SECONDS)):
                jobs.append(job)
                size += job.size
                if self.broken:  # only some events are let through, so each is judged alone
                    break
        except queue.Empty:
            pass
        return jobs

    def _commit(self, group: list[Event]) -> list[Any]:
        if self.broken:
            if not isinstance(group[0], events.Restore | events.Delete | events.Adopt):
                return [Unavailable(self.broken)]
            self.folder.set_aside()
            self.broken = None
        if self._overfull and not self._checkpoint():
            raise OSError("the journal is at its limit, and no checkpoint can be written")
        began = time.thread_time()
        self.folder.journal.append(record_of(self.hosted, group))
        try:
            outcomes = [apply(self.hosted, event) for event in group]
        except Failed as failure:
            log.error("%s: an event raised, and is left out", self.name, exc_info=failure.__cause__)
            self.hosted.poisoned.setdefault(failure.step, set()).add(failure.part)
            return self._reload()
        self._work += time.thread_time() - began
        if any(map(_deletes, group)):
            self._checkpoint(times=2)  # the second prunes the last of the deleted model
        elif any(isinstance(event, events.Checkpoint | events.Adopt) for event in group):
            self._checkpoint()
        elif self.folder.journal.size > SEGMENT_BYTES or self._slow_to_replay(len(self.running)):
            self._checkpoint()  # before the reply, so that what was acknowledged is always quick to recover
        return outcomes

    def _slow_to_replay(self, sharers: int) -> bool:
        """Whether a replay would take this model's share of a recovery, and far longer than loading a checkpoint."""
        return self._work > max(REPLAY_SECONDS / sharers, 3 * self._checkpoint_seconds)

    def _checkpoint(self, times: int = 1) -> bool:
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


def _deletes(event: Event) -> bool:
    return isinstance(event, events.Delete) or (isinstance(event, events.Streamed) and any(map(_deletes, event.events)))
