"""One image, in whatever form it comes, to the bytes that a person would see: upright, opaque, and grey or RGB."""

import binascii
import io
import math
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from passonce import limits
from passonce.errors import BadInput, TooLarge, listed, shown
from passonce_kernels.arrays import Bytes

SENT = ("PNG", "JPEG")  # all that a stranger's bytes are ever decoded as
FORMS = "x is an image: a data URL (data:image/png;base64,..., or JPEG) or a list of pixel rows"
ROWS = "pixel rows are lists of one length, of numbers or of [red, green, blue]"
WHITE_INK = 230  # what shows of a transparent image, if it is lighter than this, is put on black
LARGE = 2**22  # pixels
DECODING_LARGE = threading.Semaphore(2)  # a small body can hold a large image, so the budget for bodies cannot see it


class Decoder:
    """Decodes images, each to at most `kept` pixels, until they have come to `allowance` bytes at their full sizes."""

    def __init__(self, kept: int, allowance: float = math.inf, formats: tuple[str, ...] = SENT) -> None:
        self.kept, self.allowance, self.formats = kept, allowance, formats

    def pixels(self, x: Any) -> Bytes:
        """(height, width, channels), from a data URL, a file's bytes, a Pillow image, an array or rows."""
        if isinstance(x, Mapping):
            x = _only_field(x)
        if isinstance(x, str):
            x = _contents(x)
        if not isinstance(x, bytes | Image.Image):
            array = _as_bytes(x)
            if array.ndim == 2 and array.size <= self.kept:
                return array[:, :, None]
            x = Image.fromarray(array)
        try:
            return self._seen(self._opened(x) if isinstance(x, bytes) else x)
        except (BadInput, MemoryError):
            raise
        except Image.DecompressionBombError:
            raise TooLarge(f"an image may have at most {limits.IMAGE_PIXELS:,} pixels: scale it down") from None
        except UnidentifiedImageError:
            raise BadInput(f"the image is damaged, or is not {' or '.join(self.formats)}") from None
        except Exception as error:  # Pillow's decoders raise many kinds
            raise BadInput(f"the image is damaged: {error}") from None

    def _opened(self, data: bytes) -> Image.Image:
        """Only its header is decoded yet. Decoding a PNG would pass over its checksums."""
        picture = Image.open(io.BytesIO(data), formats=self.formats)
        if picture.format == "PNG" and picture.width * picture.height <= limits.IMAGE_PIXELS:
            picture.verify()
            return Image.open(io.BytesIO(data), formats=["PNG"])
        return picture

    def _seen(self, picture: Image.Image) -> Bytes:
        width, height = picture.size
        if not 0 < width * height <= limits.IMAGE_PIXELS:
            raise TooLarge(f"an image has from 1 to {limits.IMAGE_PIXELS:,} pixels, not {width:,} by {height:,}")
        self.allowance -= width * height * (1 if picture.mode in ("1", "L") else 4)
        if self.allowance < 0:
            raise TooLarge(f"these images decode to over {limits.DECODED_BYTES >> 20:,} MB: send fewer at a time")
        with DECODING_LARGE if width * height > LARGE else nullcontext():
            upright = ImageOps.exif_transpose(picture) if picture.getexif() else picture
            pixels = np.asarray(_reduced(_opaque(upright or picture), self.kept))
        if pixels.ndim == 2:
            return pixels[:, :, None]
        return pixels[:, :, :1] if (pixels == pixels[:, :, :1]).all() else pixels


def _only_field(x: Mapping[Any, Any]) -> Any:
    if len(x) != 1:
        advice = "send it alone, or else, to a new model, leave it out with ignore="
        raise BadInput(f"an image cannot be learned beside other fields, and x has {listed([*x])}: {advice}")
    return next(iter(x.values()))


def _contents(url: str) -> bytes:
    """Of a data URL. Its bytes tell the format, whatever type it states."""
    head, comma, data = url.lstrip().partition(",")
    if not (comma and head.lower().startswith("data:") and head.lower().endswith(";base64")):
        raise BadInput(f"{FORMS}, not {shown(url)}. No path or other URL is opened")
    try:
        return binascii.a2b_base64(unquote(data).replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        raise BadInput("the image is damaged: its base64 is cut short, or holds other letters") from None


def _as_bytes(x: Any) -> Bytes:
    """An array with no axis for channels unless there are several."""
    if not isinstance(x, list | tuple) and not hasattr(x, "__array__"):
        raise BadInput(f'there is no "x": {FORMS}' if x is None else f"{FORMS}, not {shown(x)}")
    try:
        array = np.asarray(x if hasattr(x, "__array__") else msgspec.convert(x, list[list[float | bool | list[float]]]))
    except (ValueError, msgspec.ValidationError):
        raise BadInput(ROWS) from None
    if array.dtype.kind not in "biuf":
        raise BadInput(ROWS)
    array = array[:, :, 0] if array.shape[2:] == (1,) else array
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (2,), (3,), (4,)):
        raise BadInput(f"{ROWS}, so an image's shape is (height, width) or (height, width, 3), not {array.shape}")
    least, most = array.min(), array.max()
    if most > 255 and array.dtype.name == "uint16":
        return (array >> 8).astype(np.uint8)
    full = 1 if most <= 1 else 255
    if not 0 <= least <= most <= full:
        raise BadInput(f"pixels are numbers from 0 to 255, or from 0 to 1, not {most if least >= 0 else least:g}")
    return array if array.dtype == np.uint8 and full == 255 else np.rint(array * (255 / full)).astype(np.uint8)


def _opaque(picture: Image.Image) -> Image.Image:
    """In the mode L or RGB. Pillow's own conversion would clip 16 bits to 8."""
    if picture.mode.startswith("I"):
        return Image.fromarray(_as_bytes(np.asarray(picture).clip(0, 65535).astype(np.uint16)))
    if picture.mode == "F":
        return Image.fromarray(_as_bytes(np.asarray(picture)))
    if not picture.has_transparency_data:
        return picture if picture.mode in ("L", "RGB") else picture.convert("L" if picture.mode == "1" else "RGB")
    picture = picture.convert("RGBA")
    shades = picture.convert("L").histogram(picture.getchannel("A"))  # of the pixels that show at all
    is_white = np.dot(shades, np.arange(256)) > WHITE_INK * sum(shades)
    page = Image.new("RGB", picture.size, "black" if is_white else "white")
    page.paste(picture, mask=picture)
    return page


def _reduced(picture: Image.Image, kept: int) -> Image.Image:
    width, height = picture.size
    factor = math.ceil(math.sqrt(width * height / kept))
    while math.ceil(width / factor) * math.ceil(height / factor) > kept:
        factor += 1
    return picture.reduce(factor) if factor > 1 else picture
