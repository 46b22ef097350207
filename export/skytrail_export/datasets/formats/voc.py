"""Boxes by their corners in XML: Pascal VOC's file for each picture, and CVAT's one file for all."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from skytrail.geometry.box import Box
from skytrail_export.datasets.dataset import SPLITS
from skytrail_export.datasets.reading import (
    Entry,
    Mark,
    Reading,
    Spot,
    enclosing,
    numbers,
    read_bytes,
    read_text,
    turned,
)

_CVAT_AREAS = ("box", "polygon", "ellipse", "mask", "cuboid")
"""Each marks someone, who would be taught as background if it were passed over."""


def read(reading: Reading, paths: Sequence[Path]) -> Iterator[Entry]:
    entries, lists = [], _listed_splits(reading)
    for path in paths:
        try:
            root = ElementTree.fromstring(read_bytes(path))
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            reading.error(Spot(path, getattr(error, "position", (0,))[0]), f"not XML ({error})")
            continue
        if root.tag == "annotations":
            yield from _cvat(reading, path, root)
        # <filename> goes stale when pictures are renamed, so the file's own name comes first.
        elif root.tag == "annotation" and (image := _picture(reading, path, root)):
            marks = [
                _object(Spot(path, n, r"<object\b"), each) for n, each in enumerate(root.iter("object"), 1)
            ]
            width, height = numbers(root.findtext(f"size/{side}") for side in ("width", "height")) or (0, 0)
            split = lists.get(path.stem) or reading.split_of(path.parent)
            entries.append(Entry(image, marks, split, size=(width, height)))
    # VOC counts whole pixels from 1, ends included. A 0 or a fraction shows a tool that counts edges.
    corners = [
        value
        for entry in entries
        for mark in entry.marks
        if isinstance(mark.box, Box)
        for value in mark.box[:2]
    ]
    if all(value and value.is_integer() for value in corners):
        entries = [entry._replace(marks=[_from_one(mark) for mark in entry.marks]) for entry in entries]
    yield from entries


def _picture(reading: Reading, path: Path, root: Element) -> Path | None:
    own = f"{path.parent.name}/{path.stem}"
    return reading.find(own if reading.has(path.stem) else root.findtext("filename") or own, Spot(path))


def _listed_splits(reading: Reading) -> dict[str, str]:
    lists = [path for path in reading.files if path.parent.name == "Main" and path.stem in SPLITS]
    return {Path(line.strip()).name: path.stem for path in lists for line in read_text(path).splitlines()}


def _from_one(mark: Mark) -> Mark:
    box = mark.box
    return (
        mark if isinstance(box, str) else mark._replace(box=Box(box.x - 1, box.y - 1, box.w + 1, box.h + 1))
    )


def _between(corners: list[float] | None) -> Box | str:
    if corners is None:
        return "the box needs a number for each of its four sides"
    left, top, right, bottom = corners
    return Box(left, top, right - left, bottom - top)


def _object(spot: Spot, element: Element) -> Mark:
    name = (element.findtext("name") or "").strip()
    box = _between(numbers(element.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")))
    is_difficult = (element.findtext("difficult") or "").strip() == "1"
    return Mark(spot, None if is_difficult else name, box)


def _cvat(reading: Reading, path: Path, root: Element) -> Iterator[Entry]:
    if root.find("track") is not None:
        reading.error(Spot(path), "this is CVAT for video; export as CVAT for images, with the images")
    reading.names += [name.text or "" for name in root.iterfind("meta/*/labels/label/name")]
    spots = {
        shape: Spot(path, number, rf"<{tag}\b")
        for tag in _CVAT_AREAS
        for number, shape in enumerate(root.iter(tag), 1)
    }
    for number, image in enumerate(root.iter("image"), 1):
        if found := reading.find(image.get("name", ""), Spot(path, number, r"<image\b")):
            marks = [_cvat_box(spots[shape], shape) for shape in image if shape in spots]
            width, height = numbers(map(image.get, ("width", "height"))) or (0, 0)
            yield Entry(found, marks, reading.split_of(Path(image.get("subset", ""))), size=(width, height))


def _cvat_box(spot: Spot, element: Element) -> Mark:
    if element.tag != "box":
        points = numbers(re.split("[,;]", element.get("points", ""))) or []
        if len(points) < 6:
            return Mark(spot, "", f"this {element.tag} has no corners; draw it as a box")
        return Mark(spot, element.get("label", ""), enclosing(points[::2], points[1::2]))
    box = _between(numbers(map(element.get, ("xtl", "ytl", "xbr", "ybr"))))
    if isinstance(box, Box):
        box = turned(box, box.centre, *numbers([element.get("rotation")]) or [0])
    return Mark(spot, element.get("label", ""), box)
