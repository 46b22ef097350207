"""Labelled pictures, whatever format they came from."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from skytrail.geometry.box import Box
from skytrail.table import plain_text

SPLITS = ("train", "val", "test")
SPLIT_WORD = re.compile(r"(?<![a-z])(?:(train)(?:ing|val)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])")
ATHLETE, GATE = "athlete", "gate"

VIDEO_MARK = "__"
"""In a picture's name it ends the name of its video. Only names survive a trip through a labelling tool."""
FLIP_MARK = "-flip"
_UPLOAD_PREFIX = re.compile(r"^(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)(?=.*[^\W\d_]|.*__)")


class Label(NamedTuple):
    name: str
    box: Box
    """In the pixels of the upright picture."""


class Sample(NamedTuple):
    image: Path
    size: tuple[int, int]
    """Width and height once upright."""
    labels: tuple[Label, ...] = ()
    video: str | None = None
    """Pictures with the same one never part between splits."""
    split: str | None = None
    ignored: tuple[Box, ...] = ()
    """Crowds and people who have no label. They are neither athlete nor background, so are painted out."""
    orientation: int = 1
    """EXIF's, in which 1 is upright."""

    @property
    def is_flip(self) -> bool:
        """A copy that `--flips` made."""
        return self.image.stem.endswith((f"{FLIP_MARK}x", f"{FLIP_MARK}y", f"{FLIP_MARK}xy"))


@dataclass(frozen=True)
class Dataset:
    names: tuple[str, ...]
    samples: tuple[Sample, ...]
    are_windows: bool = False
    """The pictures are already what the detector is shown in flight, not whole frames."""
    is_model_labelled: bool = False
    """In whole or in part, and not corrected since."""

    def part(self, split: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == split]

    def holding(self, samples: Iterable[Sample]) -> "Dataset":
        return replace(self, samples=tuple(samples))


class Interval:
    """Picks the first frame of each stretch of this length. With 0, it picks them all."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._due_s = -math.inf

    def is_due(self, time_s: float) -> bool:
        # Timestamps are rounded, often to a millisecond.
        if time_s < self._due_s - 1e-3:
            return False
        keeps_time = time_s < self._due_s + self._every_s
        self._due_s = (self._due_s if keeps_time else time_s) + self._every_s
        return True


def plain_name(text: str) -> str:
    """A video's name as part of a file's name, which every tool keeps as it is."""
    name = re.sub(r"[\W_]+", lambda run: "_" if run[0] == "_" else "-", plain_text(text))
    return name.strip("-_")[:80] or "video"


def original_stem(stem: str) -> str:
    """Without the eight hexadecimal digits that Label Studio puts in front. A date is not taken for them."""
    return _UPLOAD_PREFIX.sub("", unicodedata.normalize("NFC", stem))


def video_in(stem: str) -> str | None:
    return original_stem(stem).rpartition(VIDEO_MARK)[0].partition(VIDEO_MARK)[0] or None


def frame_name(video: str, number: int) -> str:
    return f"{video}{VIDEO_MARK}{number:06}"


def distinct(names: Iterable[str]) -> list[str]:
    """The same names, with repeats numbered. Case does not tell files apart on every disk."""
    repeats: dict[str, int] = {}
    found = []
    for wanted in names:
        name = wanted
        while name.casefold() in repeats:
            repeats[wanted.casefold()] += 1
            name = f"{wanted}-{repeats[wanted.casefold()]}"
        repeats[name.casefold()] = 1
        found.append(name)
    return found
