"""Doing on the host, for an engine from Ultralytics, what Skytrail's own graph does on the GPU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image, compiled
from skytrail.detect.classes import athlete_classes
from skytrail.detect.graph import CANDIDATES
from skytrail.detect.plain import check_task
from skytrail.detect.tensorrt_file import EngineFile
from skytrail.errors import SkytrailError


class UltralyticsLayout:
    """Takes planes of red, green and blue from 0 to 1, and gives one of two tables.

    A raw head gives a column for each grid cell: centre, width, height and every class's score. An
    NMS-free head, or in-graph NMS, gives a row for each box: corners, score and class. Keypoints or mask
    weights may follow in both.
    """

    def __init__(self, file: EngineFile, planes: NDArray[Any], table: NDArray[Any]) -> None:
        names, stride_px = _read_header(file)
        self._athletes = np.array(athlete_classes(names))
        if planes.ndim != 4 or planes.shape[:2] != (1, 3) or planes.dtype.kind != "f":
            raise SkytrailError(
                f"{file.path} takes {planes.dtype} {planes.shape}; export it for one colour image (batch=1)"
            )
        self.input_size = width, height = planes.shape[3], planes.shape[2]

        # Numba has no half precision, so pixels are looked up as bit patterns.
        bits = f"u{planes.itemsize}"
        self._planes = planes[0].view(bits)
        self._levels = (np.arange(256) / 255).astype(planes.dtype).view(bits)

        by_box = file.has_nms or file.header.get("end2end")
        coarsest_cells = max((width // stride_px) * (height // stride_px), 1)
        match table.shape:
            case (1, _, columns) if columns == 6 or (by_box and columns > 6):
                self._table, self._select = table[0, :, :6], _best_boxes
            case (1, rows, cells) if rows >= 4 + len(names) and cells % coarsest_cells == 0:
                self._table, self._select = table[0, : 5 + self._athletes.max()], _best_cells
            case _:
                raise _no_yolo_head(file)
        self._single = np.zeros(self._table.shape, np.float32)
        self._candidates = np.zeros((CANDIDATES, 6), np.float32)

    def feed(self, image: Image) -> None:
        _fill_planes(np.ascontiguousarray(image), self._levels, self._planes)

    def candidates(self) -> Floats:
        np.copyto(self._single, self._table)
        self._candidates.fill(0)
        self._select(self._single, self._athletes, self._candidates)
        return self._candidates


def _read_header(file: EngineFile) -> tuple[list[str], int]:
    """The class names and the coarsest grid's stride."""
    try:
        names = [str(file.header["names"][str(index)]) for index in range(len(file.header["names"]))]
        stride_px = max(int(file.header["stride"]), 1)
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise SkytrailError(f"{file.path} has a damaged Ultralytics header; export it again") from error
    check_task(str(file.header.get("task")), file.path)
    # Its rows look like an NMS-free head's, but hold centres and sizes from 0 to 1.
    if file.header.get("head") == "RTDETRDecoder":
        raise _no_yolo_head(file)
    return names, stride_px


def _no_yolo_head(file: EngineFile) -> SkytrailError:
    return SkytrailError(f"{file.path} gives boxes in an unknown form; export a YOLOv8, YOLO11 or YOLO26")


@compiled
def _fill_planes(image: Image, levels: NDArray[Any], planes: NDArray[Any]) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            for channel in range(3):
                planes[2 - channel, y, x] = levels[image[y, x, channel]]


@compiled
def _best_cells(table: Floats, athletes: NDArray[Any], best: Floats) -> None:
    for cell in range(table.shape[1]):
        label = athletes[0]
        for other in athletes:
            if table[4 + other, cell] > table[4 + label, cell]:
                label = other
        score = table[4 + label, cell]
        if score > best[-1, 4]:
            x, y, half_w, half_h = table[0, cell], table[1, cell], table[2, cell] / 2, table[3, cell] / 2
            row = _make_room(best, score)
            row[0], row[1], row[2], row[3] = x - half_w, y - half_h, x + half_w, y + half_h
            row[4], row[5] = score, label


@compiled
def _best_boxes(table: Floats, athletes: NDArray[Any], best: Floats) -> None:
    for box in table:
        if box[4] > best[-1, 4] and box[5] in athletes:
            row = _make_room(best, box[4])
            for column in range(6):
                row[column] = box[column]


@compiled
def _make_room(best: Floats, score: float) -> Floats:
    """Move the rows with lower scores down, dropping the last, and return the row that this frees."""
    index = len(best) - 1
    while index > 0 and best[index - 1, 4] < score:
        for column in range(6):
            best[index, column] = best[index - 1, column]
        index -= 1
    row: Floats = best[index]
    return row
