"""The paper's 28 hyper-parameters, and what is searched for each."""

from optuna.distributions import FloatDistribution, IntDistribution

from skytrail_export.training.hyper import Hyper
from skytrail_export.training.options import STRIDE_PX
from skytrail_export.tuning.problem import Parameter

RENAMED = {"iou_t": "assign_iou_power", "anchor_t": "assign_cells"}
"""YOLOv8 has no anchors. These do the same job in its assigner. The paper's others keep their names."""
WITHOUT_COUNTERPART = {"obj_pw": "YOLOv8 has one score for object and class, and cls_pw already weighs it"}

_NOTES = {"obj": "weighs the cells that hold no object", "dfl": "YOLOv8's own, not the paper's"}

_BY_RATIO = {
    "lrf": (0.005, 0.5),
    "weight_decay": (5e-4, 0.5),
    "box": (2.0, 20.0),
    "dfl": (0.4, 6.0),
    "cls": (0.1, 2.5),
    "obj": (0.1, 2.5),
    "cls_pw": (0.5, 2.0),
}
_BY_DIFFERENCE = {
    "momentum": (0.7, 0.98),
    "warmup_epochs": (0.0, 5.0),
    "warmup_momentum": (0.0, 0.95),
    "warmup_bias_lr": (0.0, 0.01),
    "fl_gamma": (0.0, 2.0),
    "assign_iou_power": (1.0, 9.0),
    "assign_cells": (3, 20),
    "hsv_h": (0.0, 0.1),
    "hsv_s": (0.0, 0.9),
    "hsv_v": (0.0, 0.9),
    "degrees": (0.0, 45.0),
    "translate": (0.0, 0.5),
    "scale": (0.0, 0.9),
    "shear": (0.0, 10.0),
    "perspective": (0.0, 0.001),
    "flipud": (0.0, 0.5),
    "fliplr": (0.0, 1.0),
    "mosaic": (0.0, 1.0),
    "mixup": (0.0, 1.0),
    "copy_paste": (0.0, 1.0),
}
_SIZES_PX = 64, 192


def parameters(initial: Hyper, *, with_size: bool) -> dict[str, Parameter]:
    """Each range is widened to hold its initial value."""
    found, notes = {}, {ours: f"the paper's {theirs}" for theirs, ours in RENAMED.items()} | _NOTES
    by_ratio = {"lr0": (initial.lr0 / 10, initial.lr0 * 10)} | _BY_RATIO
    for name, (low, high) in (by_ratio | _BY_DIFFERENCE).items():
        value = getattr(initial, name)
        low, high = min(low, value), max(high, value)
        searched = (
            IntDistribution(int(low), int(high))
            if isinstance(value, int)
            else FloatDistribution(low, high, log=name in by_ratio and low > 0)
        )
        found[name] = Parameter(value, searched, notes.get(name, ""))
    if with_size:
        found["size"] = Parameter(
            initial.size, IntDistribution(_SIZES_PX[0], max(_SIZES_PX[1], initial.size), step=STRIDE_PX)
        )
    return found
