"""What the readers of every format share: finding pictures, vetting boxes, and noting what is wrong."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from skytrail.camera.suffixes import IMAGE_SUFFIXES
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail_export.datasets import pictures
from skytrail_export.datasets.dataset import SPLIT_WORD, Label, Sample, original_stem, video_in

MAX_MEGABYTES = 2000


class Spot(NamedTuple):
    """A place in a file."""

    path: Path
    number: int = 0
    """The line, from 1. With a `marker`, which of its occurrences: parsers of JSON and XML tell no lines."""
    marker: str = ""
    detail: str = ""


class Problem(NamedTuple):
    place: str
    text: str
    is_error: bool
    """Otherwise it is a warning: what to do about it is plain, and has been done."""

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


class Mark(NamedTuple):
    """A box as a file has it."""

    spot: Spot
    name: str | None
    """None for a region to ignore."""
    box: Box | str
    """Or why it could not be read."""


class Entry(NamedTuple):
    """A picture as a file has it."""

    image: Path
    marks: Sequence[Mark]
    split: str | None = None
    video: str | None = None
    size: tuple[float, float] | None = None
    """The width and height in which the boxes are given, if the file says: 1 x 1 for shares."""


@dataclass
class Reading:
    """One source, and all that has been found in it."""

    root: Path
    images: Path | None = None
    """Where else to look for the pictures."""
    every_s: float = 1.0
    scratch: Path | None = None
    """For the frames of videos."""
    names: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    are_windows: bool = False
    is_model_labelled: bool = False
    labels_one_athlete: bool = False
    frames_passed_over: int = 0
    _lines: dict[tuple[Path, str], list[int]] = field(default_factory=dict)

    def error(self, spot: Spot, text: str) -> None:
        self.problems.append(Problem(self._place(spot), text, is_error=True))

    def refuse(self, error: SkytrailError) -> None:
        """Note an error that names its own place."""
        self.problems.append(Problem("", str(error), is_error=True))

    def warn(self, spot: Spot, text: str) -> None:
        self.problems.append(Problem(self._place(spot), text, is_error=False))

    def _place(self, spot: Spot) -> str:
        path, line, marker, detail = spot
        if marker:
            if (path, marker) not in self._lines:
                numbered = enumerate(read_text(path).split("\n"), 1)
                self._lines[path, marker] = [at for at, text in numbered for _ in re.finditer(marker, text)]
            line = next(iter(self._lines[path, marker][line - 1 : line]), 0)
        return str(path) + (f", line {line}" if line else "") + (f" ({detail})" if detail else "")

    @cached_property
    def files(self) -> list[Path]:
        return files_under(self.root)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in filter(is_picture, files_under(self.images) if self.images else self.files):
            found[original_stem(path.stem)].append(path)
        return found

    def has(self, stem: str) -> bool:
        return original_stem(stem) in self._by_stem

    def find(self, written: str, spot: Spot) -> Path | None:
        """The picture that a label file means. Its path was often written on another computer."""
        wanted = Path(written.replace("\\", "/"))
        stem = wanted.stem if is_picture(wanted) else wanted.name
        found = self._by_stem.get(original_stem(stem), [])
        if len(found) > 1:
            ranks = [self._fit(path, wanted, spot.path) for path in found]
            found = [path for path, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if len(found) > 1:
            self.error(spot, f"{written} may be {found[0]} or {found[1]}")
        elif not found:
            hint = "" if self.images else "; --images names another folder"
            self.error(spot, f"the picture {written} is not in {self.images or self.root}{hint}")
        return found[0] if len(found) == 1 else None

    def _fit(self, path: Path, wanted: Path, labels: Path) -> tuple[int, ...]:
        return (
            _shared(path.with_suffix("").parts[::-1], wanted.with_suffix("").parts[::-1]),
            self.split_of(path.parent) == self.split_of(labels),
            _shared(path.parts, labels.parts),
            path.suffix == wanted.suffix,
            not path.parent.name.startswith("Segmentation"),  # VOC's masks are named like its photos.
        )

    def split_of(self, path: Path) -> str | None:
        """The split that a name on the way down from the root mentions."""
        below = path.relative_to(self.root) if path.is_relative_to(self.root) else path.name
        match = SPLIT_WORD.search(str(below).lower())
        return match and match[match.lastindex or 0]

    def samples(self, entries: Iterable[Entry]) -> Iterator[Sample]:
        """Those pictures that have no error."""
        for entry in entries:
            try:
                if sample := self._vetted(entry, pictures.inspect(entry.image)):
                    yield sample
            except SkytrailError as error:
                self.refuse(error)

    def _vetted(self, entry: Entry, sample: Sample) -> Sample | None:
        """The labels of a video may follow people out of the picture. Any tool may overshoot by a pixel."""
        earlier, bounds = len(self.problems), Box(0.0, 0.0, *sample.size)
        labels: dict[Label, None] = {}
        ignored = []
        for spot, name, given in entry.marks:
            box = given if isinstance(given, str) else _in_pixels(given, entry.size, sample)
            if isinstance(box, str):
                self.error(spot, box)
                continue
            inside = box.intersection(bounds)
            if name is None:
                ignored.append(inside)
            elif not name.strip():
                self.error(spot, "the box's class has no name")
            elif not inside.area:
                if not entry.video:
                    self.error(spot, f"the box lies outside the {bounds.w}x{bounds.h} picture")
            elif Label(name, inside) in labels:
                self.warn(spot, "the same box a second time; one is kept")
            else:
                if box.w - inside.w + box.h - inside.h > 2 and not entry.video:
                    self.warn(spot, "the box reaches past the picture's edge, and is cut there")
                labels[Label(name, inside)] = None
        if any(problem.is_error for problem in self.problems[earlier:]):
            return None
        video = entry.video or video_in(entry.image.stem)
        return sample._replace(labels=tuple(labels), ignored=tuple(ignored), split=entry.split, video=video)


def _shared(a: Sequence[str], b: Sequence[str]) -> int:
    """How many they start with in common."""
    return len(list(takewhile(bool, map(str.__eq__, a, b))))


def _in_pixels(box: Box, given: tuple[float, float] | None, sample: Sample) -> Box | str:
    width, height = sample.size
    if not math.isfinite(sum(box)):
        return "the box has a value that is not a finite number"
    if box.w <= 0 or box.h <= 0:
        return "the box's width and height must be above zero"
    if given == (1, 1):
        return Box(box.x * width, box.y * height, box.w * width, box.h * height)
    if given is None or given == sample.size or not all(given):
        return box
    if given == (height, width) and sample.orientation > 4:
        return pictures.upright(box, sample)
    return f"the box is for a {given[0]:g}x{given[1]:g} picture, but {sample.image.name} is {width}x{height}"


def numbers(values: Iterable[object]) -> list[float] | None:
    try:
        return [float(value) for value in values]  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Box:
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def turned(box: Box, pivot: tuple[float, float], turn_deg: float) -> Box:
    """The upright box round one that was turned clockwise."""
    if not turn_deg:
        return box
    turn, centre = (
        complex(math.cos(math.radians(turn_deg)), math.sin(math.radians(turn_deg))),
        complex(*pivot),
    )
    middle, cos, sin = centre + turn * (complex(*box.centre) - centre), abs(turn.real), abs(turn.imag)
    return Box.around(middle.real, middle.imag, box.w * cos + box.h * sin, box.w * sin + box.h * cos)


def is_picture(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def files_under(folder: Path) -> list[Path]:
    """In order, through links, and without the hidden files that macOS and editors leave."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in visited
        visited.add(real)
        folders[:] = sorted(name for name in folders if is_new and not name.startswith((".", "__MACOSX")))
        base = Path(parent)
        found += [base / name for name in sorted(names) if is_new and not name.startswith(".")]
    return found


def read_bytes(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > MAX_MEGABYTES * 1e6:
            raise SkytrailError(f"{path} is larger than {MAX_MEGABYTES} MB, the limit for labels")
        return file.read()


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace")
