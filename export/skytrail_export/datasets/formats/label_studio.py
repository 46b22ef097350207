"""Label Studio's tasks: predictions go out, and annotations come back. Boxes are in per cent."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit
from xml.sax.saxutils import quoteattr

from skytrail.geometry.box import Box
from skytrail_export.datasets.dataset import Sample
from skytrail_export.datasets.reading import Entry, Mark, Reading, Spot, enclosing, is_picture, turned
from skytrail_export.datasets.store import FOR_LABEL_STUDIO, LABEL_STUDIO_CONFIG

_AREAS = ("rectangle", "polygon", "ellipse", "brush")


def read(reading: Reading, path: Path, tasks: list[dict[str, Any]]) -> Iterator[Entry]:
    for number, task in enumerate(tasks, 1):
        spot = Spot(path, number, r'"data"\s*:', f"task {task.get('id', number)}")
        done = [each for each in task.get("annotations", []) if not each.get("was_cancelled")]
        files = [_file(value) for value in task["data"].values() if isinstance(value, str)]
        if not done:
            reading.warn(spot, "nobody has submitted this task, so it is left out")
        elif image := reading.find(next((name for name in files if is_picture(Path(name))), files[0]), spot):
            latest = max(done, key=lambda each: (each.get("ground_truth", False), each.get("updated_at", "")))
            boxes = [each for each in latest["result"] if each["type"].startswith(_AREAS)]
            yield Entry(image, [_mark(spot, each) for each in boxes], size=(1, 1))


def _file(address: str) -> str:
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0]


def _mark(spot: Spot, result: dict[str, Any]) -> Mark:
    value, sides = result["value"], (result.get("original_width", 1), result.get("original_height", 1)) * 2
    if (kind := result["type"]) not in ("rectanglelabels", "polygonlabels"):
        return Mark(spot, "", f"this {kind} is not read; draw it with RectangleLabels or PolygonLabels")
    if not value[kind]:
        return Mark(spot, "", "a box has no label")
    if kind == "polygonlabels":
        xs, ys = ([point[axis] / 100 for point in value["points"]] for axis in (0, 1))
        return Mark(spot, value[kind][0], enclosing(xs, ys))
    box = Box(
        *(value[key] / 100 * side for key, side in zip(("x", "y", "width", "height"), sides, strict=True))
    )
    box = turned(box, (box.x, box.y), value.get("rotation", 0))
    return Mark(spot, value[kind][0], Box(*(px / side for px, side in zip(box, sides, strict=True))))


def write(root: Path, names: Sequence[str], samples: Sequence[Sample], version: str) -> None:
    """The pictures are named from `root`, which Label Studio must be told to serve."""
    tasks = [
        {
            "data": {"image": f"/data/local-files/?d={quote(sample.image.relative_to(root).as_posix())}"},
            "predictions": [{"model_version": version, "result": list(_results(sample))}],
        }
        for sample in samples
    ]
    (root / FOR_LABEL_STUDIO).write_text(json.dumps(tasks), encoding="utf-8")
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in names)
    (root / LABEL_STUDIO_CONFIG).write_text(
        '<View>\n  <Image name="image" value="$image" zoom="true"/>\n'
        f'  <RectangleLabels name="label" toName="image" canRotate="false">\n'
        f"{labels}  </RectangleLabels>\n</View>\n",
        encoding="utf-8",
    )


def _results(sample: Sample) -> Iterator[dict[str, object]]:
    width, height = sample.size
    for number, (name, (x, y, w, h)) in enumerate(sample.labels, 1):
        shares = {"x": x / width, "y": y / height, "width": w / width, "height": h / height}
        yield {
            "id": f"box{number}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": width,
            "original_height": height,
            "image_rotation": 0,
            "value": {key: 100 * share for key, share in shares.items()}
            | {"rotation": 0, "rectanglelabels": [name]},
        }
