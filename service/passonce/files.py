"""Writes that survive a crash. Models hold examples, so what is created here is for its owner alone."""

import contextlib
import errno
import fcntl
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from passonce.errors import DiskFull, Unavailable
from passonce.packing import Buffer

UNFINISHED = ".unfinished"
SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)  # these pass, and say nothing of the file


class Unsure(OSError):
    """A write failed, and so did taking it back."""


def disk_error(error: OSError) -> Unavailable:
    cause = error.strerror or error
    if isinstance(error, Unsure):
        again = "so send it again with the same Idempotency-Key"
        return Unavailable(f"the server's disk failed ({cause}): this may or may not have been stored, {again}")
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull("the server's disk is full, so nothing was stored: free some space and send it again")
    return Unavailable(f"the server cannot write to its disk ({cause}), so nothing was stored")


def private(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def replace(path: Path, pieces: Iterable[Buffer]) -> None:
    """Write a file whole or not at all, through any symbolic link, and keep its mode. On return it is on disk."""
    if path.exists() and not path.is_file():  # such as /dev/null
        with path.open("wb") as device:
            return device.writelines(pieces)
    path = Path(os.path.realpath(path))
    draft = path.with_name(path.name + UNFINISHED)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=private) as file:
            file.writelines(pieces)
            file.flush()
            with contextlib.suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode)
            sync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    return sync_folder(path.parent)


def remove(path: Path) -> None:
    """The name goes now. Freeing a large file's blocks is slow, and is left to whoever closes it last: a thread."""
    file = path.open("rb")
    try:
        path.unlink()
    finally:
        threading.Thread(target=file.close, name="removal").start()


def names_in(folder: Path) -> list[str]:
    """Unlike `glob`, this raises if the folder is there and cannot be read."""
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync(descriptor: int) -> None:
    """Make a file's contents last. On macOS, `fsync` leaves them in the drive's cache."""
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with contextlib.suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, full)
            return
    getattr(os, "fdatasync", os.fsync)(descriptor)


def uncache(descriptor: int, size: int) -> None:
    """The file's start will not be read again. Pages that are reused at once cost far less than fresh ones."""
    if advise := getattr(os, "posix_fadvise", None):
        with contextlib.suppress(OSError):
            advise(descriptor, 0, size, os.POSIX_FADV_DONTNEED)


def sync_folder(folder: Path) -> None:
    """Make the creation, renaming or removal of the folder's files last."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
