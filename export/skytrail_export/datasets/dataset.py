"""Labelled pictures, whatever format they came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skytrail.geometry.box import Box

SPLITS = ("train", "val", "test")
ATHLETE, GATE = "athlete", "gate"

VIDEO_MARK = "__"
"""In a picture's name it ends the name of its video. Only names survive a trip through a labelling tool."""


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
    thumbnail: bytes = b""
    """Grey and square, for finding near-copies."""


@dataclass(frozen=True)
class Dataset:
    names: tuple[str, ...]
    samples: tuple[Sample, ...]
    are_windows: bool = False
    """The pictures are already what the detector is shown in flight, not whole frames."""

    def part(self, split: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == split]


def plain_name(text: str) -> str:
    """A video's name as part of a file's name, which every tool keeps as it is."""
    return re.sub(r"[\W_]+", lambda run: "_" if run[0] == "_" else "-", text).strip("-_")[:80] or "video"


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
