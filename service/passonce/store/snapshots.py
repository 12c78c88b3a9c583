"""The snapshots that a model keeps as files of their own."""

import contextlib
import re
import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

from passonce import files, packing
from passonce.errors import NotFound, shown
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION
from passonce.state import Json, State
from passonce.store.events import Reason

KEPT = re.compile(r"(?P<id>\d{8}T\d{6}-[0-9a-f]{8})\.(?P<version>\d+)\.(?P<reason>[a-z]+)")


def new_id() -> str:
    """An id that sorts by time, and that another server will not choose."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}-{now.microsecond // 16:04x}{secrets.token_hex(2)}"


def timestamp(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def describe(id_: str, version: int, size: int, time: float, reason: str) -> Json:
    described = {"id": id_, "version": version, "bytes": size, "created": timestamp(time), "reason": reason}
    return described | {"automatic": reason in ("automatic", "restore")}


class Snapshots:
    """A folder of files named ID.VERSION.REASON. One thread changes it, while any may read it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, id_: str, reason: Reason, state: State) -> Json:
        if not (match := KEPT.fullmatch(f"{id_}.{state['version']}.{reason}")):
            raise NotFound(f"{shown(id_)} cannot be a snapshot's id")
        try:
            if not (self.folder / match.string).exists():  # it does if the journal is being replayed
                files.make_folder(self.folder)
                files.replace(self.folder / match.string, packing.pack(state, SNAPSHOT, SNAPSHOT_VERSION))
            return self._describe(match)
        except OSError as error:
            raise files.disk_error(error) from error

    def path(self, id_: str) -> Path:
        """The id is only ever compared with those that are there, never made into a path."""
        for match in self._matches():
            if match["id"] == id_:
                return self.folder / match.string
        raise NotFound(f"there is no snapshot {shown(id_)}")

    def discard(self, id_: str) -> None:
        self.path(id_).unlink()
        files.sync_folder(self.folder)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _describe(self, match: re.Match[str]) -> Json:
        status = (self.folder / match.string).stat()
        return describe(match["id"], int(match["version"]), status.st_size, status.st_mtime, match["reason"])

    def _matches(self) -> list[re.Match[str]]:
        return list(filter(None, map(KEPT.fullmatch, sorted(files.names_in(self.folder)))))

    def list(self) -> list[Json]:
        found = []
        for match in self._matches():
            with contextlib.suppress(FileNotFoundError):  # it was discarded meanwhile
                found.append(self._describe(match))
        return found
