"""Files to a server, a request at a time, over HTTP or through a broker."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

import msgspec

import passonce_client
from passonce import readers, training
from passonce.cli import console
from passonce.data.batch import Notice
from passonce.errors import BadInput, PassonceError
from passonce.model import Model
from passonce.readers import requests
from passonce.readers.images.files import bodies
from passonce.readers.reading import Parsed, Reading, nothing
from passonce.readers.requests import FilePart
from passonce.state import Json
from passonce.training.local_files import LocalFiles, names_images
from passonce.training.sources import opened
from passonce_client.streams import BaseProducer

TIMEOUT = 600.0  # seconds: a kernel machine may take long over a request
OF_WHOLE_FILES = ("numbers", "dates", "columns")  # warnings that the rest of a file may answer
RETRIES = 8  # about a minute, which outlasts a restart of the server


class Destination(Protocol):
    model: Model  # one that has learned nothing, and reads as the server's does, as far as that is known

    def remember(self, files: training.Files) -> None:
        """Before the first example, have the model remember how it is read."""

    def take(self, data: bytes, options: dict[str, str]) -> Json:
        """A reply like that of /learn."""

    def warnings(self) -> list[str]: ...

    def summary(self, examples: int) -> str: ...


class Http:
    def __init__(self, url: str, name: str, token: str | None) -> None:
        self.client = passonce_client.Client(url, name, token=token, timeout=TIMEOUT)
        try:
            described = self.client.describe()
        except passonce_client.NotFound:
            described = {"spec": {}, "version": 0, "warnings": []}
            try:
                self.client.ready()
            except passonce_client.NotFound:
                raise BadInput("there is no passonce server at that URL: give it with no route at its end") from None
        self.client.retries = RETRIES
        self.model, self.version, self.known = Model(described["spec"]), described["version"], described["warnings"]
        if described.get("task") == "multilabel":
            self.model = Model(described["spec"], task="multilabel")

    def remember(self, files: training.Files) -> None:
        """Columns known only by position mean nothing in JSON, unless the label's position is known too."""
        spec = self.model.spec
        if not self.version and (not files.spec_keys or "label" in files.spec_keys):
            training.remember(self.model, files)
            if self.model.spec != spec:
                self.client.create(msgspec.to_builtins(self.model.spec))

    def take(self, data: bytes, options: dict[str, str]) -> Json:
        reply = self.client.learn_body(data, **options)
        self.version = reply["version"]
        return reply

    def warnings(self) -> list[str]:
        return [warning["detail"] for warning in self.client.describe()["warnings"] if warning not in self.known]

    def summary(self, examples: int) -> str:
        return f"{self.client.model} learned {console.counted(examples, 'example')}, and is at version {self.version:,}"


class Stream:
    """Nobody answers an entry, and one bad row would take its whole entry to the dead letters: so each is read here."""

    def __init__(self, producer: BaseProducer) -> None:
        self.producer, self.model, self.unlabelled = producer, Model(), 0

    def remember(self, files: training.Files) -> None:
        pass

    def take(self, data: bytes, options: dict[str, str]) -> Json:
        parsed = self._read(data, self.model.reading(options))
        if len(batch := parsed.batch):
            self.producer.learn_body(data, **options)
        self.unlabelled += int(batch.y.absent().sum())
        reasons = [reason.as_json() for reason in parsed.reasons]
        return {"learned": int((batch.weights > 0).sum()), "skipped": parsed.skipped, "reasons": reasons}

    def _read(self, data: bytes, reading: Reading) -> Parsed:
        """The model may be one of sentences. In JSON, those can be read as examples with several labels."""
        return readers.read(data, replace(reading, input="tokens") if reading.format == "conll" else reading)

    def warnings(self) -> list[str]:
        detail = "had no label, which only a dictionary can do without: is --label missing?"
        return [f"{console.counted(self.unlabelled, 'example')} {detail}"] if self.unlabelled else []

    def summary(self, examples: int) -> str:
        return f"added {console.counted(examples, 'example')} to {self.producer.stream}"


class Sender:
    def __init__(self, files: LocalFiles, destination: Destination, task: str | None) -> None:
        self.files, self.destination, self.task = files, destination, {"task": task} if task else {}
        self.examples, self.reached, self.begun = 0, "", False

    def send(self) -> None:
        files, model = self.files, self.destination.model
        for number, reading in enumerate(files.readings(model)):
            reading = reading.but(multilabel=True) if self.task.get("task") == "multilabel" else reading
            name, options = files.name(number), dict(files.options)
            if names_images(reading):  # they go as ordinary examples, with no columns
                options = {"on_error": "skip"} if files.skip else {}
            try:
                with own_errors():
                    for part, done in self._parts(number, reading):
                        if isinstance(part, FilePart):
                            self._send(part, name, options | {"format": part.format})
                            files.progress(name, self.examples, done)
                        else:
                            files.account_for(part, name)
            except PassonceError as error:
                error.add_note(name)
                raise
        if not self.examples:
            raise BadInput("there are no examples to send" + "".join(f"; {reason}" for reason in files.reasons[:1]))

    def _parts(self, number: int, reading: Reading) -> Iterator[tuple[FilePart | Parsed, float | None]]:
        if names_images(reading):
            with self.files.images(number, reading) as (examples, done):
                yield from ((part, done()) for part in bodies.cut(examples, reading))
        else:
            with opened(self.files.paths[number]) as (file, done):
                yield from ((part, done()) for part in requests.cut(file, reading))

    def _send(self, request: FilePart, name: str, options: dict[str, str]) -> None:
        if not self.begun:
            self.begun = True
            self.destination.remember(self.files)
        try:
            reply = self.destination.take(request.data, options | self.task)
        except (BadInput, passonce_client.BadInput) as error:
            raise request.located(error.detail, error.line) from None
        self.examples, self.reached = self.examples + reply["learned"], f"{request.end} of {name}"
        said = nothing([Notice(**each) for each in reply.get("warnings", ()) if each["kind"] not in OF_WHOLE_FILES])
        said.skipped = reply.get("skipped", 0)
        said.reasons = [request.located(each["detail"], each.get("line")) for each in reply.get("reasons", ())]
        self.files.account_for(said, name)


@contextmanager
def own_errors() -> Iterator[None]:
    """The client's errors as the command line's."""
    try:
        yield
    except passonce_client.Unauthorized as error:
        raise PassonceError("the server needs its token: add --token" if error.status else error.detail) from None
    except passonce_client.PassonceError as error:
        raise PassonceError(error.detail) from None
