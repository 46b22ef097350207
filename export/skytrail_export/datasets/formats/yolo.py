"""YOLO: a text file for each picture, with a class, a centre and a size in shares of it on each line."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.table import line_error
from skytrail_export.datasets.dataset import SPLITS
from skytrail_export.datasets.reading import (
    Entry,
    Mark,
    Reading,
    Spot,
    enclosing,
    files_under,
    is_picture,
    numbers,
    read_bytes,
    read_text,
)
from skytrail_export.datasets.store import CREDIT_KEY, MODEL_LABELLED, VERSION, VERSION_KEY, WINDOWS_KEY

CLASS_FILES = ("classes.txt", "obj.names", "classes.names")
_NOT_LABELS = {*CLASS_FILES, "readme.txt", *(f"{split}.txt" for split in SPLITS)}
_SLACK = 0.01


def read_described(reading: Reading, path: Path) -> Iterator[Entry]:
    """A dataset with an Ultralytics `data.yaml`."""
    content = _description(path)
    reading.names, reading.are_windows = _names(path, content["names"]), content.get(WINDOWS_KEY) is True
    if content.get(CREDIT_KEY) == MODEL_LABELLED:
        reading.is_model_labelled = True
        reading.warn(Spot(path), "these are the model's labels; for corrected ones, name the tool's export")
    base = path.parent / str(content.get("path") or "")
    listed: dict[Path, Path] = {}
    for split in SPLITS:
        places = content.get(split) or (content.get("valid") if split == "val" else None) or []
        for place in map(str, places if isinstance(places, list) else [places]):
            # `path` is often another computer's, and Roboflow writes ../train for ./train.
            tried = (base / place, path.parent / place, path.parent / place.removeprefix("../"))
            found = next(filter(Path.exists, tried), None)
            pairs = _pairs(reading, found) if found else []
            if not pairs:
                cause = "has no pictures" if found else "does not exist"
                # Templates name a test split that was never made.
                report = reading.warn if split == "test" else reading.error
                report(Spot(path, 1, rf"^{split}\w*\s*:"), f"the {split} split is empty: {place} {cause}")
            listed.update(pairs)
            yield from _entries(reading, pairs, split, has_keypoints="kpt_shape" in content)
    if not path.name.startswith("fold-"):
        _warn_of_orphans(reading, set(listed.values()))


def read_bare(reading: Reading) -> Iterator[Entry]:
    """Labels with only a list of classes, as Darknet, labelImg, CVAT and Label Studio write them."""
    pairs = [(image, _label_path(image)) for image in reading.files if is_picture(image)]
    if reading.images or not pairs:
        texts = [path for path in reading.files if _is_labels(path)]
        pairs = [(image, path) for path in texts if (image := reading.find(path.stem, Spot(path)))]
    classes = next((path for path in reading.files if path.name.lower() in CLASS_FILES), None)
    if classes is None:
        if pairs and not any(path.exists() for _, path in pairs):
            raise SkytrailError(_no_labels(*pairs[0]))
        raise SkytrailError(
            f"{reading.root} has no data.yaml or classes.txt, and no COCO, VOC, UAV123 or MOT labels"
        )
    reading.names = [line.strip() for line in read_text(classes).splitlines() if line.strip()]
    if not reading.names:
        raise SkytrailError(f"{classes} is empty; it lists the classes, one on each line")
    splits = [reading.split_of(image.parent) for image, _ in pairs]
    for split in dict.fromkeys(splits):
        own = [pair for pair, its in zip(pairs, splits, strict=True) if its == split]
        yield from _entries(reading, own, split, has_keypoints=False)
    _warn_of_orphans(reading, {path for _, path in pairs})


def _description(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_bytes(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise line_error(path, line, f"not YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SkytrailError(f"{path} is not YAML in UTF-8") from error
    if not isinstance(content, dict) or not content.get("names"):
        raise SkytrailError(f"{path} has no `names`, the list of classes")
    if content.get(VERSION_KEY, VERSION) != VERSION:
        raise SkytrailError(f"{path} is of version {content[VERSION_KEY]}; this Skytrail reads {VERSION}")
    return content


def _names(path: Path, given: object) -> list[str]:
    if isinstance(given, dict):
        by_number = {str(number): name for number, name in given.items()}
        given = [by_number.get(str(number)) for number in range(len(given))]
    if not isinstance(given, list) or not all(isinstance(name, str | int) for name in given):
        raise SkytrailError(f"{path}: `names` must list the classes, numbered from 0 without a gap")
    return [str(name) for name in given]


def _pairs(reading: Reading, place: Path) -> list[tuple[Path, Path]]:
    """Pictures and their label files, from a folder or a list."""
    if place.is_dir():
        return [(image, _label_path(image)) for image in files_under(place) if is_picture(image)]
    pairs = []
    for line, written in enumerate(map(str.strip, read_text(place).splitlines()), 1):
        if written:
            # CVAT starts each line with data/, a folder that its archive lacks.
            meant = place.parent / (
                written if (place.parent / written).exists() else written.removeprefix("data/")
            )
            if meant.exists():
                pairs.append((meant, _label_path(meant)))
            elif image := reading.find(written, Spot(place, line)):
                pairs.append((image, _label_path(meant if reading.images else image)))
    return pairs


def _is_labels(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name.lower() not in _NOT_LABELS


def _label_path(image: Path) -> Path:
    """Beside the picture, or else under `labels` in place of the last `images`."""
    beside = str(image).rpartition(".")[0]
    before, folder, after = (os.sep + beside).rpartition(f"{os.sep}images{os.sep}")
    apart = f"{before}{os.sep}labels{os.sep}{after}"[1:] if folder else beside
    names = (stem + suffix for suffix in (".txt", ".TXT") for stem in (beside, apart))
    return Path(next(filter(os.path.exists, names), f"{apart}.txt"))


def _no_labels(image: Path, labels: Path) -> str:
    if labels.parent.is_dir():
        return f"{labels.parent} has no label files, such as {labels.name} for {image.name}"
    return f"the label folder {labels.parent} is missing; it holds the labels of {image.parent}"


def _entries(
    reading: Reading, pairs: list[tuple[Path, Path]], split: str | None, *, has_keypoints: bool
) -> Iterator[Entry]:
    if pairs and not any(path.exists() for _, path in pairs):
        reading.error(Spot(reading.root), _no_labels(*pairs[0]))
        return
    for image, path in pairs:
        try:
            lines = read_text(path).splitlines()
        except FileNotFoundError:
            reading.warn(Spot(image), f"has no {path.name}, so counts as a picture of nobody")
            lines = []
        marks = [
            _mark(Spot(path, line), cells[:5] if has_keypoints else cells, reading.names)
            for line, cells in enumerate(map(_cells, lines), 1)
            if cells
        ]
        yield Entry(image, marks, split, size=(1, 1))


def _cells(line: str) -> list[str]:
    """Rows differ in length, so this is no table. No share has thousands, so no comma is in doubt."""
    return line.replace(",", " " if "." in line else ".").replace(";", " ").split()


def _mark(spot: Spot, cells: list[str], names: list[str]) -> Mark:
    values = numbers(cells)
    if values is None:
        return Mark(spot, "", f"expected numbers with spaces between them, not {' '.join(cells)[:60]!r}")
    number, *shares = values
    if len(shares) != 4 and (len(shares) < 6 or len(shares) % 2):
        return Mark(spot, "", f"expected 5 values (class, centre x and y, width, height), not {len(values)}")
    if not (number.is_integer() and 0 <= number < len(names)):
        return Mark(spot, "", f"there is no class {cells[0]}; they are numbered 0 to {len(names) - 1}")
    if beyond := [share for share in shares if not -_SLACK <= share <= 1 + _SLACK]:
        return Mark(spot, "", f"{beyond[0]:g} is not a share of the picture, from 0 to 1")
    if len(shares) == 4:
        return Mark(spot, names[int(number)], Box.around(*shares))
    return Mark(spot, names[int(number)], enclosing(shares[::2], shares[1::2]))


def _warn_of_orphans(reading: Reading, used: set[Path]) -> None:
    for folder in sorted({path.parent for path in used}):
        for path in sorted(set(folder.glob("[!.]*")) - used):
            if _is_labels(path):
                reading.warn(Spot(path), "no picture in the dataset goes with these labels")
