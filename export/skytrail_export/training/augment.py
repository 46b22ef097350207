"""Windows of the network's size, cut at random from the patches round labelled objects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail_export.training.hyper import Hyper
from skytrail_export.training.patches import Patch

MOST_LABELS = 24
"""In a window. The largest are kept."""

_GREY = (114, 114, 114)
_LEAST_SHOWN = 0.25
_SMALLEST_PX = 2.0
_PERSPECTIVE_SIDE_PX = 640
"""Ultralytics states perspective for each pixel of a picture this wide."""


class _Cut(NamedTuple):
    image: Image
    labels: Floats
    """Rows of x1, y1, x2, y2 and class."""


def training_batch(
    patches: Sequence[Patch], hyper: Hyper, shape: tuple[int, int], seed: int, step: int
) -> tuple[Image, Floats]:
    """Images of this count and side, and labels filled up with zeros. Any step can be made again."""
    count, side = shape
    images = np.empty((count, side, side, 3), np.uint8)
    labels = np.zeros((count, MOST_LABELS, 5), np.float32)
    epoch, place = divmod(step, math.ceil(len(patches) / count))
    order = np.random.default_rng([seed, 0, epoch]).permutation(len(patches))
    random = np.random.default_rng([seed, 1, step])
    for row, index in enumerate(order.take(range(place * count, (place + 1) * count), mode="wrap")):
        images[row], found = _training_window(patches, patches[index], side, hyper, random)
        found = found[np.argsort(-_areas(found))[:MOST_LABELS]]
        labels[row, : len(found)] = found
    return images, labels


def _training_window(
    patches: Sequence[Patch], patch: Patch, side: int, hyper: Hyper, random: np.random.Generator
) -> _Cut:
    def view(of: Patch, width: int = side, height: int = side) -> _Cut:
        return _warped(of, _window_from_patch(of, (width, height), hyper, random), (width, height))

    def another() -> Patch:
        return patches[int(random.integers(len(patches)))]

    if random.random() < hyper.mosaic:
        x, y = random.integers(side // 4, 3 * side // 4, 2).tolist()
        corners = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        image, parts = np.empty((side, side, 3), np.uint8), []
        for left, top, right, bottom in corners:
            image[top:bottom, left:right], found = view(another(), right - left, bottom - top)
            parts.append(found + np.array([left, top, left, top, 0]))
        window = _Cut(image, np.concatenate(parts))
    else:
        window = view(patch)
    if random.random() < hyper.copy_paste:
        window = _pasted(window, view(another()))
    if random.random() < hyper.mixup:
        other, share = view(another()), random.beta(32, 32)
        blend = np.asarray(cv2.addWeighted(window.image, share, other.image, 1 - share, 0), np.uint8)
        window = _Cut(blend, np.concatenate([window.labels, other.labels]))
    return _Cut(_recoloured(window.image, hyper, random), window.labels)


def _window_from_patch(
    patch: Patch, size: tuple[int, int], hyper: Hyper, random: np.random.Generator
) -> Floats:
    """A homography that puts the patch's middle near that of a window of this width and height."""
    turn, zoom, shear_x, shear_y, tilt_x, tilt_y, shift_x, shift_y = random.uniform(-1, 1, 8).tolist()
    flip_x, flip_y, stretch = random.random(3).tolist()
    side, zoom = patch.side_px / 2, 1 + zoom * hyper.scale
    across, down = (-zoom if flip_x < hyper.fliplr else zoom), (-zoom if flip_y < hyper.flipud else zoom)
    down *= patch.stretch**stretch
    cos, sin = math.cos(math.radians(turn * hyper.degrees)), math.sin(math.radians(turn * hyper.degrees))
    slant_x, slant_y = (math.tan(math.radians(each * hyper.shear)) for each in (shear_x, shear_y))
    tilt = hyper.perspective * _PERSPECTIVE_SIDE_PX / (2 * side)
    x, y = size[0] * (0.5 + shift_x * hyper.translate), size[1] * (0.5 + shift_y * hyper.translate)
    placed = np.array([[1, slant_x, x], [slant_y, 1, y], [0, 0, 1]])
    turned = np.array(
        [[cos * across, -sin * down, 0], [sin * across, cos * down, 0], [tilt_x * tilt, tilt_y * tilt, 1]]
    )
    return np.asarray(placed @ turned @ [[1, 0, -side], [0, 1, -side], [0, 0, 1]])


def _warped(patch: Patch, homography: Floats, size: tuple[int, int]) -> _Cut:
    # OpenCV puts whole coordinates at the centres of pixels, not at their corners.
    centred = (
        np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) @ homography @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
    )
    image = cv2.warpPerspective(patch.image(), centred, size, borderValue=_GREY)
    whole = _moved(patch.labels, homography)
    shown = whole.clip(0, [*size, *size, np.inf])
    kept = (_areas(shown) >= _LEAST_SHOWN * _areas(whole)) & (
        shown[:, 2:4] - shown[:, :2] >= _SMALLEST_PX
    ).all(1)
    return _Cut(np.asarray(image, np.uint8), shown[kept])


def _moved(labels: Floats, homography: Floats) -> Floats:
    """People fill their boxes more like ellipses than bricks, and the tracker turns boxes back as such."""
    middles = (labels[:, :2] + labels[:, 2:4]) / 2 @ homography[:, :2].T + homography[:, 2]
    middles, depths = middles[:, :2] / middles[:, 2:], middles[:, 2:, None]
    slopes = (homography[:2, :2] - middles[:, :, None] * homography[2, :2]) / depths
    reaches = np.linalg.norm(slopes * (labels[:, None, 2:4] - labels[:, None, :2]) / 2, axis=2)
    return np.hstack([middles - reaches, middles + reaches, labels[:, 4:]])


def _areas(labels: Floats) -> Floats:
    return (labels[:, 2] - labels[:, 0]) * (labels[:, 3] - labels[:, 1])


def _pasted(window: _Cut, donor: _Cut) -> _Cut:
    """With the box of the donor's largest object laid over it. Labels have no outlines to cut along."""
    if not len(donor.labels):
        return window
    label = donor.labels[_areas(donor.labels).argmax()]
    x1, y1, x2, y2 = label[:4].round().astype(int)
    window.image[y1:y2, x1:x2] = donor.image[y1:y2, x1:x2]
    covered = _areas(window.labels[:, :4].clip([x1, y1, x1, y1], [x2, y2, x2, y2]))
    return _Cut(
        window.image, np.vstack([window.labels[covered <= (1 - _LEAST_SHOWN) * _areas(window.labels)], label])
    )


def _recoloured(image: Image, hyper: Hyper, random: np.random.Generator) -> Image:
    hue, saturation, value = random.uniform(-1, 1, 3) * (hyper.hsv_h, hyper.hsv_s, hyper.hsv_v)
    table = np.arange(256.0)[:, None] * (1, 1 + saturation, 1 + value)
    table[:, 0] = (table[:, 0] + round(180 * hue)) % 180
    changed = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table.clip(0, 255).astype(np.uint8)[:, None])
    return np.asarray(cv2.cvtColor(changed, cv2.COLOR_HSV2BGR), np.uint8)
