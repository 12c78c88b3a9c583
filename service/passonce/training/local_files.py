"""Files that may be images, or may name them. Only the command line reads so: an upload must not name a path."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from passonce.data.batch import Input, Notice
from passonce.errors import BadInput, Unsupported, listed
from passonce.model import Model
from passonce.readers.images import files as image_files
from passonce.readers.images.collector import Found
from passonce.readers.images.files import folders, idx
from passonce.readers.reading import TABLES, Parsed, Reading
from passonce.readers.records import Record
from passonce.training.sources import Done, Files, format_of, opened


def names_images(reading: Reading) -> bool:
    """Whether it is of a kind of file that no server would take, since it is images or lists them."""
    return reading.input == "images" and reading.format in (*image_files.FORMATS, *TABLES)


class LocalFiles(Files):
    """Among the options, `labels` is the file of an IDX file's labels."""

    def format_names(self, input: Input = "features") -> list[str]:
        formats = [self.options.get("format") or self._format_of(path, input) for path in self.paths]
        if self.options.get("labels") and formats != ["idx"]:
            raise BadInput("--labels names the labels of one IDX file; for a table's column, use label=")
        return formats

    def readings(self, model: Model, labelled: bool = True) -> list[Reading]:
        readings = []
        for path, format in zip(self.paths, self.format_names(model.learner.input)):
            are_images = format in image_files.FORMATS
            reading = model.reading({**self.options, "format": "json" if are_images else format}, labelled)
            are_images = are_images or self._lists_images(path, reading)
            readings.append(reading.of_images().but(format=format) if are_images else reading)
        return readings

    def parts(self, number: int, reading: Reading) -> Iterator[tuple[Parsed, float | None]]:
        if not names_images(reading):
            yield from super().parts(number, reading)
            return
        with self.images(number, reading) as (examples, done):
            yield from ((parsed, done()) for parsed in image_files.batches(examples, reading))

    @contextmanager
    def images(self, number: int, reading: Reading) -> Iterator[tuple[Iterable[Found | Parsed], Done]]:
        """As `opened`, for a reading that `names_images`. They are not decoded yet."""
        path, labels = self.paths[number], self.options.get("labels")
        if reading.format == "folder":
            yield (folder := folders.Folder(path, reading.labelled)), folder.done
        elif reading.format == "image":
            if reading.labelled:
                raise BadInput(f"a lone image has no label: {folders.BY_CLASS}")
            yield [Found(folders.from_file(Path(path), Record(None, id=folders.printable(path))), None)], lambda: None
        elif reading.format == "idx":
            with opened(path) as (file, done), ExitStack() as stack:
                beside = stack.enter_context(opened(labels or idx.labels_beside(path)))[0] if reading.labelled else None
                yield idx.found_in(file, beside), done
        else:
            from passonce.readers.images.files import tables  # only now, since Arrow takes a while to import

            with opened(path) as (file, done):
                yield tables.found_in(file, reading, Path(path).parent), done

    def _format_of(self, path: str, input: Input) -> str:
        if os.path.isdir(path):
            return "folder"
        try:
            return format_of(path, input)
        except Unsupported:
            if format := "idx" if self.options.get("labels") else image_files.format_of(path):
                return format
            raise

    def _lists_images(self, path: str, reading: Reading) -> bool:
        """Whether it is a table of images alone, for a new model. A pipe could not be read again."""
        if not (reading.fresh and reading.format in TABLES and os.path.isfile(path)):
            return False
        from passonce.readers.images.files import tables

        with suppress(BadInput), opened(path) as (file, _):  # reading it in earnest will tell the fault
            columns, features = tables.survey(file, reading)
            if columns and features > 1:
                detail = "is learned as text: to learn the images that it names, leave out the others with ignore="
                self.notice([Notice("columns", f"the column {listed(columns)} {detail}")])
            return len(columns) == features == 1
        return False
