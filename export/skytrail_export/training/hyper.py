"""The hyper-parameters, under Ultralytics' names where it has them, and their file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from skytrail.config.read import read_tables, validated
from skytrail.results import whole_file
from skytrail.settings import Table
from skytrail_export.training.options import DEFAULT_SIDE_PX, LEAST_SIDE_PX, MOST_SIDE_PX, STRIDE_PX

_Share = Annotated[float, Field(ge=0, le=1)]
_Momentum = Annotated[float, Field(ge=0, lt=1)]
_Amount = Annotated[float, Field(ge=0, le=1e30)]


class Hyper(Table):
    version: Literal[1] = 1

    # AdamW
    lr0: Annotated[float, Field(gt=0, le=1e30)] = 0.0003
    lrf: _Share = 0.01  # the last learning rate, as a share of the first
    momentum: _Momentum = 0.9
    weight_decay: _Amount = 0.01
    warmup_epochs: _Amount = 1.0
    warmup_momentum: _Momentum = 0.8
    warmup_bias_lr: _Amount = 0.0

    # The loss
    box: _Amount = 7.5
    dfl: _Amount = 1.5
    cls: _Amount = 0.5  # of the scores in the cells that an object was assigned to
    obj: _Amount = 0.5  # and in all the others
    cls_pw: _Amount = 1.0  # of a score that is too low, against one that is too high
    fl_gamma: Annotated[float, Field(ge=0, le=5)] = 0.0
    assign_iou_power: Annotated[float, Field(gt=0, le=10)] = 6.0
    assign_cells: Annotated[int, Field(ge=1, le=64)] = 10

    # The windows
    size: Annotated[int, Field(ge=LEAST_SIDE_PX, le=MOST_SIDE_PX, multiple_of=STRIDE_PX)] = DEFAULT_SIDE_PX
    hsv_h: _Share = 0.015
    hsv_s: _Share = 0.7
    hsv_v: _Share = 0.4
    degrees: Annotated[float, Field(ge=0, le=180)] = 20.0
    translate: Annotated[float, Field(ge=0, le=0.5)] = 0.25
    scale: Annotated[float, Field(ge=0, le=0.9)] = 0.5
    shear: Annotated[float, Field(ge=0, le=30)] = 0.0
    perspective: Annotated[float, Field(ge=0, le=0.001)] = 0.0
    flipud: _Share = 0.0
    fliplr: _Share = 0.5
    mosaic: _Share = 0.2
    mixup: _Share = 0.0
    copy_paste: _Share = 0.0


_FROM_SCRATCH = {"lr0": 0.005}
_FOR_WINDOWS = {"degrees": 0.0, "translate": 0.05, "scale": 0.1, "mosaic": 0.0}
"""Pictures that were cut as windows are already turned, shifted and zoomed, and have nothing round them."""


def read_hyper(path: Path | None, *, for_windows: bool = False, from_scratch: bool = False) -> Hyper:
    defaults = (_FOR_WINDOWS if for_windows else {}) | (_FROM_SCRATCH if from_scratch else {})
    return validated(Hyper, defaults | (read_tables(path) if path else {}), path)


def write_hyper(path: Path, hyper: Hyper) -> None:
    with whole_file(path) as partial:
        partial.write_text("".join(f"{name} = {value!r}\n" for name, value in hyper), "utf-8")
