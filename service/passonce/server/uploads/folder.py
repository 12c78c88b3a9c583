"""The files that were sent and wait to be learned. They are few, bounded in size, and gone when the server restarts."""

import re
import secrets
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from passonce import files, limits
from passonce.errors import BadInput, Conflict, NotFound, TooLarge, Unsupported, shown
from passonce.server.uploads.job import Job
from passonce.training.sources import EXTENSIONS, format_of

IDLE_SECONDS = 3600


@dataclass
class Upload:
    id: str
    path: Path
    format: str
    size: int  # once it is whole
    received: int = 0
    used: float = field(default_factory=time.monotonic)
    job: Job | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self.job and self.job.state == "learning")

    def write(self, offset: int, data: bytes) -> None:
        """A part may be sent again, if its reply was lost."""
        if offset > self.received or offset + len(data) > self.size:
            raise Conflict(f"{self.received:,} of this file's {self.size:,} bytes have come: go on from there")
        try:
            with self.path.open("r+b") as file:
                file.seek(self.received)
                file.write(data[self.received - offset :])
        except OSError as error:
            raise files.disk_error(error) from error
        self.received = max(self.received, offset + len(data))

    def whole(self) -> str:
        """Its path."""
        if self.received < self.size:
            raise Conflict(f"only {self.received:,} of this file's {self.size:,} bytes have come")
        return str(self.path)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder, self.known = folder, dict[str, Upload]()
        shutil.rmtree(folder, ignore_errors=True)

    def add(self, name: str, size: int) -> Upload:
        """The name tells only the format. If there are too many, the one that has been idle longest makes way."""
        try:
            format = format_of("./" + re.sub(r"\.txt$", ".csv", name.lower()))  # as Excel names a table with tabs
        except Unsupported:
            raise Unsupported(f"{shown(name)} does not end in one of {', '.join(EXTENSIONS)}") from None
        if not size:
            raise BadInput(f"{shown(name)} is empty")
        if size > min(limits.UPLOAD_BYTES, shutil.disk_usage(self.folder.parent).free // 2):
            most = f"a file may have {limits.UPLOAD_BYTES >> 20:,} MB, and take half of the server's free disk"
            raise TooLarge(f"{most}: learn this one with `passonce train`, or `passonce send`")
        if len(self.known) >= limits.UPLOADS:
            if not (idle := [upload for upload in self.known.values() if not upload.is_busy]):
                raise Conflict(f"{limits.UPLOADS} files are being learned: try again when one is done")
            self.remove(min(idle, key=lambda upload: upload.used))
        upload = Upload(id_ := secrets.token_hex(8), self.folder / id_, format, size)
        try:
            files.make_folder(self.folder)
            upload.path.touch(0o600)
        except OSError as error:
            raise files.disk_error(error) from error
        self.known[id_] = upload
        return upload

    def get(self, id_: str) -> Upload:
        if not (upload := self.known.get(id_)):
            raise NotFound("this server no longer has that file: send it again")
        upload.used = time.monotonic()
        return upload

    def being_made(self) -> list[str]:
        """The names of those models."""
        return [upload.job.name for upload in self.known.values() if upload.job and upload.is_busy]

    def remove(self, upload: Upload) -> None:
        if upload.job:
            upload.job.cancel()
        self.known.pop(upload.id).path.unlink(missing_ok=True)

    def remove_idle(self) -> None:
        for upload in list(self.known.values()):
            if not upload.is_busy and time.monotonic() - upload.used > IDLE_SECONDS:
                self.remove(upload)
