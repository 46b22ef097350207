"""Image files: what they are, and their pixels."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.ExifTags import Base

from skytrail.arrays import Image
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail_export.datasets.dataset import Sample

THUMBNAIL_PX = 32
THREADS = min(os.cpu_count() or 1, 8)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_JPEG_QUALITY, _JPEG_END = 95, b"\xff\xd9"
_GREY = 114
_TURNS = {2: "x", 3: "xy", 4: "y", 5: "t", 6: "tx", 7: "txy", 8: "ty"}
"""What makes each EXIF orientation upright: a transposition first, then mirrorings of x and y."""

# Pillow warns of odd EXIF, and of photos that are merely large. It still refuses those past 178 megapixels.
warnings.filterwarnings("ignore", module=r"PIL\.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[PIL.Image.Image, int]]:
    """The image, not yet decoded, and its EXIF orientation."""
    try:
        with path.open("rb") as file:
            image = PIL.Image.open(file, formats=_FORMATS)
            orientation = image.getexif().get(Base.Orientation, 1) if "exif" in image.info else 1
            yield image, orientation if orientation in _TURNS else 1
    except PIL.UnidentifiedImageError as error:
        raise SkytrailError(f"{path}: not an image") from error
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise SkytrailError(f"{path}: not a readable image ({error})") from error


def inspect(path: Path) -> Sample:
    """Refuse one that is damaged. To save time, a JPEG that ends as it should is not decoded."""
    with _opened(path) as (image, orientation):
        width, height = image.size
        if image.format != "JPEG" or ending(path)[1][-2:] != _JPEG_END:
            image.draft("L", (1, 1))
            image.load()
    return Sample(
        path,
        (height, width) if "t" in _TURNS.get(orientation, "") else (width, height),
        orientation=orientation,
    )


def ending(path: Path) -> tuple[int, bytes]:
    """A file's size and its last bytes."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 64, 0))
        return size, file.read(64)


def thumbnail(path: Path) -> NDArray[np.uint8]:
    """Upright, grey, square and flattened."""
    return _thumbnail(path.absolute(), path.stat().st_ctime_ns)


@lru_cache(maxsize=200_000)
def _thumbnail(path: Path, _changed_ns: int) -> NDArray[np.uint8]:
    with _opened(path) as (image, orientation):
        _, extent = image.draft("L", (2 * THUMBNAIL_PX,) * 2) or (None, None)
        grey = image if image.mode == "L" else image.convert("L")
        small = np.asarray(grey.resize((THUMBNAIL_PX,) * 2, PIL.Image.Resampling.BILINEAR, extent))
    turns = _TURNS.get(orientation, "")
    return (small.T if "t" in turns else small)[
        :: -1 if "y" in turns else 1, :: -1 if "x" in turns else 1
    ].ravel()


def upright(box: Box, sample: Sample) -> Box:
    """A box that was drawn on the pixels as they are stored."""
    turns = _TURNS.get(sample.orientation, "")
    return mirrored(Box(box.y, box.x, box.h, box.w) if "t" in turns else box, sample.size, turns)


def mirrored(box: Box, size: tuple[int, int], axes: str) -> Box:
    x = size[0] - box.x - box.w if "x" in axes else box.x
    return Box(x, size[1] - box.y - box.h if "y" in axes else box.y, box.w, box.h)


def load(path: Path) -> Image:
    """Upright, by its EXIF orientation."""
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise SkytrailError(f"{path} is not a readable image")
    return np.asarray(image, np.uint8)


def save(path: Path, image: Image) -> None:
    """As JPEG. `imwrite` would pass over a full disk in silence."""
    path.write_bytes(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].data)


def painted_out(sample: Sample) -> Image:
    """The upright picture, grey in its ignored regions except where a label overlaps them."""
    image = load(sample.image)
    if sample.ignored:
        hidden = np.zeros(image.shape[:2], bool)
        _fill(hidden, sample.ignored, value=True)
        _fill(hidden, (label.box for label in sample.labels), value=False)
        image[hidden] = _GREY
    return image


def _fill(mask: NDArray[np.bool_], boxes: Iterable[Box], *, value: bool) -> None:
    for x, y, w, h in boxes:
        mask[round(y) : round(y + h), round(x) : round(x + w)] = value
