"""What a Python value means. The library and the client both ask here, so a model reads it alike by either road."""

import base64
import dataclasses
import datetime
import decimal
import enum
import io
import math
import numbers
import uuid
from collections.abc import Mapping
from typing import Any

SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")


def plain(value: Any) -> Any:
    """The nearest thing that JSON has. Raises `ValueError` if there is none. Nobody's types are imported."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, Mapping):
        return {_name(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if (kind := getattr(getattr(value, "dtype", None), "kind", None)) in ("M", "m"):  # `tolist` gives nanoseconds raw
        return plain(value.astype("datetime64[us]" if kind == "M" else "timedelta64[us]").tolist())
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | decimal.Decimal):
        if math.isinf(value):
            raise ValueError("numbers must be finite; a missing one is None or NaN")
        return None if math.isnan(value) else float(value)
    if isinstance(value, bytes) and (media := media_type(value)):
        return f"data:{media};base64,{base64.b64encode(value).decode()}"
    if hasattr(value, "getexif"):
        return plain(_as_png(value))
    if isinstance(value, str | bytes | uuid.UUID):
        return value.decode() if isinstance(value, bytes) else str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(dataclasses.asdict(value))
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return plain(dict(zip(value.index, listed)) if is_named_row(value) else listed)
    raise ValueError(f"a value of the type {type(value).__name__} is not a number, a string, a date, a list or a dict")


def is_named_row(value: Any) -> bool:
    """Whether it is a pandas Series with names for its values, such as `frame.iloc[0]`."""
    return hasattr(value, "iloc") and value.ndim == 1 and any(isinstance(name, str) for name in value.index)


def media_type(data: bytes) -> str | None:
    """If these bytes begin as an image that a server takes."""
    return next((media for signature, media in SIGNATURES.items() if data[: len(signature)] == signature), None)


def _as_png(picture: Any) -> bytes:
    """A Pillow image, with the tag that tells which way is up."""
    file, mode = io.BytesIO(), picture.mode
    fit = picture if mode in PNG_MODES else picture.convert("I;16" if mode.startswith("I") else "RGBA")
    try:
        fit.save(file, "PNG", exif=picture.getexif() or None, compress_level=1)
    except OSError as error:
        raise ValueError(f"the image is damaged: {error}") from None
    return file.getvalue()


def _name(key: Any) -> str:
    if isinstance(key, list | dict):
        raise ValueError("a key must be a string or a number")
    return str(key)
