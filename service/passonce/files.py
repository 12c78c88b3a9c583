"""Writes that survive a crash."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from passonce.packing import Buffer

UNFINISHED = ".unfinished"


def replace(path: Path, pieces: Iterable[Buffer]) -> None:
    """Write a file whole or not at all. On return it is on disk."""
    draft = path.with_name(path.name + UNFINISHED)
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def remove(path: Path) -> None:
    """The name goes now. Freeing a large file's blocks is slow, and is left to whoever closes it last: a thread."""
    file = path.open("rb")
    try:
        path.unlink()
    finally:
        threading.Thread(target=file.close, name="removal").start()


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make the creation, renaming or removal of the folder's files last."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
