"""YOLOv8's loss, with the paper's further weights. At their defaults it equals Ultralytics' own.

Every shape is fixed and nothing waits for a result, so that a GPU can replay a whole step as one graph.
"""

from functools import cache
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

from skytrail_export.training.hyper import Hyper
from skytrail_export.training.library import bbox_iou, make_anchors

_SMALLEST_TARGET_PX = 16
"""A smaller box takes cells from a square of this side, or it might hold none."""
_TINY = 1e-9


class _Assignment(NamedTuple):
    """For each window and grid cell."""

    assigned: Tensor
    boxes: Tensor
    scores: Tensor
    """For each class, what the cell should give: the better its box, the more."""


def detection_loss(
    outputs: dict[str, Any], labels: Tensor, strides_px: tuple[float, ...], hyper: Hyper
) -> Tensor:
    """`labels` has, for each window, rows of x1, y1, x2, y2 and class, filled up with zeros."""
    logits = outputs["scores"].float().transpose(1, 2)
    histograms = outputs["boxes"].float().transpose(1, 2).unflatten(2, (4, -1)).log_softmax(3)
    centres, cell_px = _grid(tuple(level.shape[2:] for level in outputs["feats"]), strides_px, logits.device)
    bins = torch.arange(histograms.shape[3], device=logits.device)
    before, after = (histograms.exp() * bins).sum(3).chunk(2, 2)
    boxes = torch.cat([centres - before, centres + after], 2)
    with torch.no_grad():
        assigned, wanted_px, scores = _assign(logits, boxes * cell_px, centres * cell_px, labels, hyper)
        wanted, weights = wanted_px / cell_px, scores.sum(2)
        sides = torch.cat([centres - wanted[..., :2], wanted[..., 2:] - centres], 2)
        # A side's distance is shared between the two bins that it lies between.
        shares = (1 - (sides.clamp(0, len(bins) - 1.01)[..., None] - bins).abs()).clamp(min=0)
    misfit = 1 - bbox_iou(boxes, wanted, xywh=False, CIoU=True)[..., 0]
    spread = -(histograms * shares).sum(3).mean(2)
    total = (weights * (hyper.box * misfit + hyper.dfl * spread)).sum()
    total += (
        (hyper.cls * assigned + hyper.obj * ~assigned) * _score_loss(logits, scores, hyper).sum(2)
    ).sum()
    return cast(Tensor, total / weights.sum().clamp(min=1))


@cache
def _grid(
    shapes: tuple[torch.Size, ...], strides_px: tuple[float, ...], device: torch.device
) -> list[Tensor]:
    """Each cell's centre, in cells, and its side. A replayed step can copy nothing from the CPU."""
    return [
        each.to(device) for each in make_anchors([torch.empty(1, 1, *shape) for shape in shapes], strides_px)
    ]


def _score_loss(logits: Tensor, wanted: Tensor, hyper: Hyper) -> Tensor:
    too_low, too_high = -functional.logsigmoid(logits), -functional.logsigmoid(-logits)
    entropy = hyper.cls_pw * wanted * too_low + (1 - wanted) * too_high
    # The focal factor for targets between 0 and 1 is the quality focal loss's (Li et al. 2020).
    return entropy * (wanted - logits.detach().sigmoid()).abs() ** hyper.fl_gamma


def _assign(logits: Tensor, boxes: Tensor, centres: Tensor, labels: Tensor, hyper: Hyper) -> _Assignment:
    """Give each object the cells inside it that already find it best. Axes: window, object, cell."""
    truths, classes = labels[..., None, :4], labels[..., 4:].long()
    middles, sizes = (truths[..., :2] + truths[..., 2:]) / 2, truths[..., 2:] - truths[..., :2]
    inside = ((centres - middles).abs() < sizes.clamp(min=_SMALLEST_TARGET_PX) / 2).all(3) & (sizes > 0).all(
        3
    )
    overlaps = torch.where(inside, bbox_iou(truths, boxes[:, None], xywh=False, CIoU=True)[..., 0], 0).clamp(
        min=0
    )
    scores = logits.sigmoid().transpose(1, 2).gather(1, classes.expand_as(overlaps))
    merits = scores.sqrt() * overlaps**hyper.assign_iou_power
    chosen = torch.zeros_like(inside).scatter(2, merits.topk(hyper.assign_cells).indices, True) & inside
    claims = chosen.sum(1, keepdim=True)
    owners = torch.where(claims > 1, overlaps, chosen.float()).argmax(1, keepdim=True)
    chosen = torch.zeros_like(inside).scatter(1, owners, claims > 0)
    merits, overlaps = merits * chosen, overlaps * chosen
    quality = (merits * overlaps.amax(2, keepdim=True) / (merits.amax(2, keepdim=True) + _TINY)).amax(1)
    owned = labels.gather(1, owners.transpose(1, 2).expand(-1, -1, 5))
    is_class = owned[..., 4:] == torch.arange(logits.shape[2], device=logits.device)
    return _Assignment(claims[:, 0] > 0, owned[..., :4], is_class * quality[..., None])
