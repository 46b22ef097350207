"""From pictures to the sharp and varied views of the board that are worth fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.errors import SkytrailError
from skytrail_calibration.lens.board import Board
from skytrail_calibration.lens.corners import Corners, find_corners, with_family
from skytrail_calibration.lens.misfit import why_not_found
from skytrail_calibration.lens.pictures import Picture, is_video, pictures
from skytrail_calibration.lens.threads import mapped

MOST_VIEWS = 60
_AMPLE_VIEWS, _AMPLE_FRAMES = 12, 40
"""With fewer of both, a video is short enough to decode whole, and may show more."""
_SAME_VIEW = 0.004
"""Of the picture's diagonal. A view repeated adds nothing but false confidence."""
_BLURRED = 2.0
"""Times the blur of the sharper views."""
_KEPT_TO_DIAGNOSE = 4
_BOARD_IS_RIGHT = 5
"""Once it has been found this often, a miss is a blurred or hidden board and not another one."""


class View(NamedTuple):
    name: str
    corners: Corners
    blur_px: float


_Looked: TypeAlias = tuple[str, Image, View | None]


@dataclass
class Views:
    board: Board
    size: tuple[int, int] = (0, 0)
    searched: int = 0
    chosen: list[View] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The pictures' names, by the reason."""

    def leave_out(self, reason: str, name: str) -> None:
        self.left_out.setdefault(reason, []).append(name)


def gather_views(sources: Sequence[Path], board: Board) -> Views:
    views = _gathered(pictures(sources, every_frame=False), board)
    if len(views.chosen) < _AMPLE_VIEWS and views.searched < _AMPLE_FRAMES and any(map(is_video, sources)):
        return _gathered(pictures(sources, every_frame=True), views.board)
    return views


def _gathered(remaining: Iterator[Picture], board: Board) -> Views:
    views, found, misses = Views(board), [], list[Image]()
    for name, grey, view in _search(remaining, views):
        size = (grey.shape[1], grey.shape[0])
        if views.searched and size != views.size:
            raise SkytrailError(
                f"{name} is {size[0]}x{size[1]}, but the pictures before it are {views.size[0]}x"
                f"{views.size[1]}; give one camera's pictures, all in one mode and one way up"
            )
        views.size, views.searched = size, views.searched + 1
        if view:
            found.append(view)
        else:
            views.leave_out("no board", name)
            # The 1st, 2nd, 4th and so on, since a video often starts without the board.
            if (views.searched - len(found)).bit_count() == 1:
                misses = [grey, *misses][:_KEPT_TO_DIAGNOSE]
    if len(found) < min(_BOARD_IS_RIGHT, views.searched / 2) and (cause := why_not_found(misses, board)):
        raise SkytrailError(cause)
    views.chosen = _varied(_sharp(found, views), views) if found else []
    return views


def _search(remaining: Iterator[Picture], views: Views) -> Iterator[_Looked]:
    while views.board.marker_m and not views.board.dictionary and (picture := next(remaining, None)):
        views.board = with_family(grey := picture.grey(), views.board)
        yield _look(picture, views.board) if views.board.dictionary else (picture.name, grey, None)
    yield from mapped(partial(_look, board=views.board), remaining)


def _look(picture: Picture, board: Board) -> _Looked:
    grey = picture.grey()
    corners = find_corners(grey, board, thorough=not picture.is_frame)
    return picture.name, grey, corners and View(picture.name, corners, _blur_px(grey, corners.pixels))


def _blur_px(grey: Image, pixels: Floats) -> float:
    """The width of the edges beside the corners, in the direction in which they are widest."""
    patches = np.array([cv2.getRectSubPix(grey, (17, 17), at) for at in pixels[::4].tolist()], np.float32)
    slopes = [np.abs(np.diff(patches, axis=axis)).max(axis=(1, 2)) for axis in (1, 2)]
    return float(np.median(np.ptp(patches, axis=(1, 2)) / (np.minimum(*slopes) + 1)))


def _sharp(found: list[View], views: Views) -> list[View]:
    limit_px = _BLURRED * np.quantile([view.blur_px for view in found], 0.25)
    for view in found:
        if view.blur_px > limit_px:
            views.leave_out("blurred", view.name)
    return [view for view in found if view.blur_px <= limit_px]


def _varied(found: list[View], views: Views) -> list[View]:
    """The sharpest of each set of like views, with the sets widened until there are few enough."""
    outlines = np.array([_outline(view.corners) for view in found]) / np.hypot(*views.size)
    by_sharpness, near = np.argsort([view.blur_px for view in found], kind="stable"), _SAME_VIEW
    while len(kept := _apart(outlines, by_sharpness.tolist(), near)) > MOST_VIEWS:
        near *= 1.2
    for at, view in enumerate(found):
        if at not in kept:
            views.leave_out("like another", view.name)
    return [found[at] for at in sorted(kept)]


def _outline(corners: Corners) -> Floats:
    """The mean pixel, and how the pixels spread with each term of the place on the board."""
    x, y = ((axis - axis.mean()) / axis.std() for axis in corners.points_m.T[:2])
    return np.asarray(np.ravel([x**0, x, y, x * y] @ corners.pixels / len(x)))


def _apart(outlines: Floats, order: list[int], near: float) -> list[int]:
    kept, is_taken = [], np.zeros(len(outlines), bool)
    for at in order:
        if not is_taken[at]:
            kept.append(at)
            is_taken |= np.linalg.norm(outlines - outlines[at], axis=1) < near
    return kept
