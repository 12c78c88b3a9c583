"""A folder of images, with a subfolder for each class."""

import os
import random
import re
from collections.abc import Iterator
from pathlib import Path

from passonce import limits
from passonce.data.batch import Label, Notice
from passonce.errors import BadInput, TooLarge, listed, shown
from passonce.readers.images.collector import Found
from passonce.readers.reading import Parsed, nothing
from passonce.readers.records import Record

STORED = ("PNG", "JPEG", "PPM", "BMP", "GIF", "TIFF", "WEBP")  # as Pillow names them
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".pgm", ".ppm", ".pbm", ".pnm", ".bmp", ".gif", ".tif", ".tiff", ".webp")
LITTER = ("__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini")  # and whatever is hidden
BY_CLASS = "put each class's images in a subfolder of its name, or list them in a table"


class Folder:
    """With their labels, its images come in one fixed shuffle, since it is sorted by label. Otherwise, by name."""

    def __init__(self, path: str, labelled: bool) -> None:
        self.root, self.labelled, self.read = Path(path), labelled, 0
        names = sorted(_files_in(self.root, ""))
        self.names = [name for name in names if is_image(name) and ("/" in name or not labelled)]
        if not self.names:
            why = f"no image here has a label: {BY_CLASS}" if any(map(is_image, names)) else "there are no images here"
            raise BadInput(f"this is a folder, and {why}")
        self.notices = _doubts(self.names, sorted({*names} - {*self.names})) if labelled else []
        if labelled:
            draw = random.Random(0).random  # whose numbers Python promises never to change
            self.names.sort(key=lambda _: draw())

    def __iter__(self) -> Iterator[Found | Parsed]:
        yield nothing(self.notices)
        for name in self.names:
            self.read += 1
            text = printable(name)
            record = Record(None, label_of(text.partition("/")[0])) if self.labelled else Record(None, id=text)
            yield Found(from_file(self.root / name, record), None, f"{shown(text, 200)}: ")

    def done(self) -> float:
        return self.read / len(self.names)


def is_image(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def from_file(path: Path, record: Record) -> Record | BadInput:
    """The record with this file's bytes as its x."""
    try:
        with path.open("rb") as file:
            data = file.read(min(os.fstat(file.fileno()).st_size, limits.IMAGE_FILE_BYTES) + 1)
    except (OSError, ValueError) as error:
        return BadInput(f"the image cannot be read: {getattr(error, 'strerror', error)}")
    if len(data) > limits.IMAGE_FILE_BYTES:
        return TooLarge(f"an image's file may take at most {limits.IMAGE_FILE_BYTES >> 20} MB")
    return record._replace(x=data)


def label_of(text: str) -> Label:
    """7 is a number, as in any table. 007 and 127.50 stay as they are written, since a reader must spell them."""
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text) else text


def printable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def _files_in(folder: Path, prefix: str) -> Iterator[str]:
    """A class's folder may be a link. Deeper links to folders are passed over, since they could make a loop."""
    for entry in os.scandir(folder):
        if entry.name.startswith(".") or entry.name.lower() in LITTER:
            continue
        if entry.is_dir(follow_symlinks=not prefix):
            yield from _files_in(folder / entry.name, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


def _doubts(images: list[str], others: list[str]) -> list[Notice]:
    details = [f"files that are no images, or are in no class's folder, were left out: {listed(others)}"] * bool(others)
    if all(name.count("/") > 1 for name in images):
        classes = listed(sorted({name.partition("/")[0] for name in images}))
        details.append(f"the classes are the first subfolders, {classes}: if those are splits, name one of them")
    return [Notice("files", detail) for detail in details]
