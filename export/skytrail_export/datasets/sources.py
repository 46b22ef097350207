"""From the paths that a user names to one dataset, whatever their formats."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from skytrail.errors import SkytrailError, needs_extra
from skytrail.table import line_error, plain_text
from skytrail_export.datasets.dataset import ATHLETE, Dataset, Label, Sample, plain_name
from skytrail_export.datasets.formats import coco, label_studio, voc, yolo
from skytrail_export.datasets.reading import Entry, Problem, Reading, Spot, files_under, read_bytes
from skytrail_export.datasets.store import YAML_NAME

_YAML = (".yaml", ".yml")


class Found(NamedTuple):
    dataset: Dataset
    """Without the pictures that have errors."""
    problems: list[Problem]
    partly_labelled: set[Path]
    """Pictures in which only one athlete has a label, whoever else is there."""
    frames_passed_over: int

    def refuse_errors(self) -> None:
        errors = [problem for problem in self.problems if problem.is_error]
        if errors:
            more = f" (and {len(errors) - 1} more: `skytrail dataset check` lists them)" * (len(errors) > 1)
            raise SkytrailError(f"{errors[0]}{more}")


def open_dataset(path: Path) -> Dataset:
    """Labelled pictures in any format, refused at the first error."""
    found = read_sources([path])
    found.refuse_errors()
    return found.dataset


def read_sources(
    paths: Sequence[Path],
    *,
    scratch: Path | None = None,
    images: Path | None = None,
    every_s: float = 1.0,
    renames: Mapping[str, str] | None = None,
) -> Found:
    """Archives and videos are unpacked into `scratch`, which must outlive the dataset."""
    readings, samples, partly_labelled = [], [], set()
    for given in paths:
        if not given.exists() or (images and not images.is_dir()):
            raise SkytrailError(f"{images} is not a folder" if given.exists() else f"{given} does not exist")
        path = _unpacked(given, scratch) if given.suffix.lower() == ".zip" else given
        readings.append(reading := Reading(_root(path), images, every_s, scratch))
        samples += (own := list(reading.samples(_entries(reading, path))))
        partly_labelled |= {sample.image for sample in own if reading.labels_one_athlete}
        if not own and not any(problem.is_error for problem in reading.problems):
            reading.error(Spot(given), "holds no labelled pictures")
        if path != given:
            reading.problems = [
                each._replace(place=each.place.replace(str(path), str(given))) for each in reading.problems
            ]
    if len({reading.are_windows for reading in readings}) > 1:
        raise SkytrailError(
            "some of these datasets are windows and some whole frames; cut the frames with --windows first"
        )
    names = [name for reading in readings for name in reading.names]
    dataset = Dataset(
        *_merged(names, samples, renames or {}, len(paths) > 1),
        readings[0].are_windows,
        any(reading.is_model_labelled for reading in readings),
    )
    problems = [problem for reading in readings for problem in reading.problems]
    return Found(dataset, problems, partly_labelled, sum(reading.frames_passed_over for reading in readings))


def _root(path: Path) -> Path:
    """Where the pictures are, if the labels have a folder of their own."""
    folder = path if path.is_dir() else path.parent
    return folder.parent if folder.name.lower() == "annotations" else folder


def _unpacked(path: Path, scratch: Path | None) -> Path:
    if scratch is None:
        raise SkytrailError(f"{path} is an archive; unpack it with `skytrail dataset import`")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(scratch).free:
                raise SkytrailError(f"there is no room in {scratch.parent} to unpack {path}")
            # Videos are called after their folders.
            (folder := Path(mkdtemp(dir=scratch), plain_name(path.stem))).mkdir()
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise SkytrailError(f"{path} is not a readable ZIP archive ({error})") from error
    inside = [each for each in folder.iterdir() if each.name != "__MACOSX"]
    return inside[0] if len(inside) == 1 and (inside[0] / YAML_NAME).exists() else folder


def _entries(reading: Reading, path: Path) -> Iterator[Entry]:
    if description := _description(path):
        return yolo.read_described(reading, description)
    files = reading.files if path == reading.root else files_under(path) or [path]
    truths = [each for each in files if each.name.lower() == "gt.txt"]
    is_single = path.suffix.lower() == ".txt" or (path / "anno").is_dir()
    if truths or is_single or any(each.name.lower().startswith("groundtruth") for each in files):
        with needs_extra("export"):  # Only these formats need a video decoder.
            from skytrail_export.datasets.formats import sequences
        return sequences.read_mot(reading, truths) if truths else sequences.read_single(reading, path)
    names = {each.name.lower() for each in files}
    if names.isdisjoint(yolo.CLASS_FILES) or not any(
        name.endswith(".txt") for name in names.difference(yolo.CLASS_FILES)
    ):
        jsons, xmls = (
            [each for each in files if each.suffix.lower() == suffix] for suffix in (".json", ".xml")
        )
        # COCO's captions and keypoints lie beside its instances, and label the same pictures.
        jsons = [each for each in jsons if each.name.startswith("instances")] or jsons
        entries = [entry for each in jsons for entry in _json_entries(reading, each)] or list(
            voc.read(reading, xmls)
        )
        if entries or reading.problems or not path.is_dir():
            return iter(entries)
    return yolo.read_bare(reading)


def _description(path: Path) -> Path | None:
    if not path.is_dir():
        return path if path.suffix.lower() in _YAML else None
    if (path / YAML_NAME).exists():
        return path / YAML_NAME
    yamls = (each for each in sorted(path.glob("[!.]*")) if each.suffix.lower() in _YAML)
    found = [each for each in yamls if b"names" in read_bytes(each)]
    if len(found) > 1:
        raise SkytrailError(f"both {found[0]} and {found[1]} describe a dataset; name one")
    return found[0] if found else None


def _json_entries(reading: Reading, path: Path) -> list[Entry]:
    try:
        match json.loads(read_bytes(path)):
            case {"images": _, "annotations": _} as content:
                return list(coco.read(reading, path, content))
            case [{"data": _}, *_] as tasks:
                return list(label_studio.read(reading, path, tasks))
            case [{"annotation_id": _}, *_]:
                raise SkytrailError(f"{path} is Label Studio's JSON-MIN; export as JSON")
        return []
    except json.JSONDecodeError as error:
        raise line_error(path, error.lineno, f"not JSON: {error.msg}") from error
    except KeyError as error:
        raise SkytrailError(f"{path} has an entry without {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError, RecursionError) as error:
        raise SkytrailError(f"{path} is not laid out as COCO or Label Studio have it ({error})") from error


def _merged(
    names: Sequence[str], samples: Sequence[Sample], renames: Mapping[str, str], is_mixture: bool
) -> tuple[tuple[str, ...], tuple[Sample, ...]]:
    """Classes are matched by name, whatever their case or number. One renamed to nothing is dropped."""
    given = dict.fromkeys([*names, *(label.name for sample in samples for label in sample.labels)])
    keys = {plain_text(name).casefold() for name in given}
    wanted = {plain_text(old).casefold(): plain_text(new) for old, new in renames.items()}
    if unknown := wanted.keys() - keys:
        raise SkytrailError(
            f"there is no class {min(unknown)!r} to rename; there are {', '.join(list(given)[:20])}"
        )
    if is_mixture and ATHLETE in keys:
        wanted.setdefault("person", wanted.get(ATHLETE, ATHLETE))
    spellings: dict[str, str] = {}
    merged = {}
    for name in given:
        new = wanted.get(plain_text(name).casefold(), plain_text(name))
        merged[name] = spellings.setdefault(new.casefold(), new)
    if any(old != new for old, new in merged.items()):
        samples = [
            sample._replace(
                labels=tuple(Label(merged[name], box) for name, box in sample.labels if merged[name])
            )
            for sample in samples
        ]
    return tuple(filter(None, spellings.values())), tuple(samples)
