"""The snapshots that a model keeps until they are discarded."""

import os
import re
import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

from passonce import files, packing
from passonce.errors import NotFound, disk_error, shown
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION
from passonce.state import Json, State
from passonce.store.events import Reason

KEPT = re.compile(r"(?P<id>\d{8}T\d{6}-[0-9a-f]{8})\.(?P<version>\d+)\.(?P<reason>[a-z]+)")


def new_id() -> str:
    """An id that sorts by time, and that another server will not choose."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}-{now.microsecond // 16:04x}{secrets.token_hex(2)}"


def describe(path: Path, id_: str, version: int, reason: str) -> Json:
    status = path.stat()
    created = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="milliseconds")
    return {"id": id_, "version": version, "bytes": status.st_size, "created": created, "reason": reason}


class Snapshots:
    """A folder of files named ID.VERSION.REASON."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, id_: str, reason: Reason, state: State) -> None:
        name = f"{id_}.{state['version']}.{reason}"
        if not KEPT.fullmatch(name):
            raise NotFound(f"{shown(id_)} cannot be a snapshot's id")
        if (self.folder / name).exists():  # the journal is being replayed
            return
        try:
            files.make_folder(self.folder)
            files.replace(self.folder / name, packing.pack(state, SNAPSHOT, SNAPSHOT_VERSION))
        except OSError as error:
            raise disk_error(error) from error

    def list(self) -> list[Json]:
        return [describe(self.folder / m.string, m["id"], int(m["version"]), m["reason"]) for m in self._matches()]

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

    def _matches(self) -> "tuple[re.Match[str], ...]":
        names = sorted(os.listdir(self.folder)) if self.folder.is_dir() else []
        return tuple(filter(None, map(KEPT.fullmatch, names)))
