"""COCO: one JSON file of images, categories and annotations. It is also how labels reach CVAT."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skytrail.geometry.box import Box
from skytrail_export.datasets.dataset import Sample
from skytrail_export.datasets.reading import Entry, Mark, Reading, Spot, numbers, turned


def read(reading: Reading, path: Path, content: dict[str, Any]) -> Iterator[Entry]:
    names = {each["id"]: str(each["name"] or "") for each in content["categories"]}
    reading.names += names.values()
    marks: dict[object, list[Mark]] = {image["id"]: [] for image in content["images"]}
    if len(marks) < len(content["images"]):
        reading.error(Spot(path), "two images have the same id, so their boxes cannot be told apart")
        return
    for number, annotation in enumerate(content["annotations"], 1):
        spot = Spot(path, number, r'"image_id"\s*:', f"annotation {annotation.get('id', number)}")
        if annotation["image_id"] in marks:
            marks[annotation["image_id"]].append(_mark(spot, annotation, names))
        else:
            reading.error(spot, f"there is no image with the id {annotation['image_id']!r}")
    split = reading.split_of(path)
    # Each file counts its videos from 1, so only their names show one that is in two files.
    videos = {each["id"]: each.get("file_name") or each.get("name") for each in content.get("videos", [])}
    for number, image in enumerate(content["images"], 1):
        if found := reading.find(image["file_name"], Spot(path, number, r'"file_name"\s*:')):
            size = float(image.get("width") or 0), float(image.get("height") or 0)
            video = None
            if (video_id := image.get("video_id")) is not None:
                video = str(videos.get(video_id) or f"{path.stem}-{video_id}")
            yield Entry(found, marks[image["id"]], split, video, size)


def _mark(spot: Spot, annotation: dict[str, Any], names: dict[object, str]) -> Mark:
    given, category = annotation.get("bbox"), annotation.get("category_id")
    values = numbers(given) if isinstance(given, list) else None
    if values is None or len(values) != 4:
        return Mark(spot, "", "bbox must be four numbers: x, y, width and height")
    if category not in names:
        return Mark(spot, "", f"there is no category with the id {category!r}")
    box = Box(*values)
    box = turned(box, box.centre, (annotation.get("attributes") or {}).get("rotation", 0))
    is_ignored = any(int(annotation.get(flag) or 0) for flag in ("iscrowd", "ignore"))
    return Mark(spot, None if is_ignored else names[category], box)


def write(path: Path, names: Sequence[str], samples: Sequence[Sample], description: str) -> None:
    """The archive that CVAT takes as COCO 1.0. It matches the pictures to a task's by name."""
    labelled = [(image_id, label) for image_id, sample in enumerate(samples, 1) for label in sample.labels]
    content = {
        "info": {"description": description},
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for number, name in enumerate(names, 1)
        ],
        "images": [
            {"id": number, "file_name": sample.image.name, "width": sample.size[0], "height": sample.size[1]}
            for number, sample in enumerate(samples, 1)
        ],
        "annotations": [
            {
                "id": number,
                "image_id": image_id,
                "category_id": names.index(name) + 1,
                "bbox": [round(value, 2) for value in box],
                "area": round(box.area, 2),
                "segmentation": [],
                "iscrowd": 0,
            }
            for number, (image_id, (name, box)) in enumerate(labelled, 1)
        ],
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations/instances_default.json", json.dumps(content))
        archive.writestr("images/default/", "")  # Datumaro, CVAT's reader, insists on the folder.
