"""Heat maps and paths, on the ground or in the picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from skytrail.arrays import Floats
from skytrail.team.pitch import Pitch
from skytrail_ground.report.drawing import SIDE, Axis
from skytrail_ground.sports.game import Game
from skytrail_ground.sports.pace import Pace
from skytrail_ground.sports.signals import stretches

HEAT_COLOURS = np.array([[255, 237, 120, 0], [255, 205, 70, 170], [240, 110, 30, 215], [160, 10, 35, 240]])
"""Red, green, blue and opacity, from no time to the most."""
_CELLS, _BLUR_CELLS, _SHADES = 4000, 1.4, 15


@dataclass(frozen=True, eq=False)
class Sheet:
    """What all of a game's maps share. They are drawn SIDE long, with y downwards."""

    from_place: Floats
    """2 x 3."""
    size: tuple[int, int]

    @classmethod
    def of(cls, game: Game) -> "Sheet":
        places = np.concatenate([pace.place[::3] for one in game.athletes for pace in one.paces])
        places = np.vstack([places, *(np.nanmean(one.paces[0].place, axis=0) for one in game.athletes)])
        places = places[np.isfinite(places[:, 0])]
        if not game.is_metric:
            size = game.size_px or np.maximum(1.05 * places.max(axis=0), 1)
            return cls._round(np.eye(2), np.array([[0, 0], size]))
        turn = _as_the_camera_sees(game.pitch) if game.pitch else _lengthwise(places)
        ends = np.percentile(places @ turn.T, [0.2, 99.8], axis=0)
        ends = np.vstack([ends, _corners(game.pitch) @ turn.T]) if game.pitch else ends
        margin_m = 0.04 * np.ptp(ends, axis=0).max() + 0.5
        return cls._round(turn, np.array([ends.min(axis=0) - margin_m, ends.max(axis=0) + margin_m]))

    @classmethod
    def _round(cls, turn: Floats, ends: Floats) -> "Sheet":
        scale = SIDE / (ends[1] - ends[0]).max()
        width, height = np.maximum(scale * (ends[1] - ends[0]), SIDE / 10).round().astype(int).tolist()
        return cls(scale * np.column_stack([turn, -ends[0]]), (width, height))

    def points(self, places: Floats) -> Floats:
        return np.asarray(places @ self.from_place[:, :2].T + self.from_place[:, 2])

    def heat(self, paces: Sequence[Pace]) -> bytes:
        """A small PNG, which the browser smooths."""
        cell = math.sqrt(self.size[0] * self.size[1] / _CELLS)
        columns, rows = (round(side / cell) for side in self.size)
        points = self.points(np.concatenate([pace.place for pace in paces])) / self.size
        seconds = np.concatenate([np.full(len(pace.place), pace.step_s) for pace in paces])
        inside = ((points >= 0) & (points < 1)).all(axis=1)
        cells = (points[inside] * (columns, rows)).astype(int) @ (1, columns)
        counts = np.bincount(cells, seconds[inside], rows * columns).reshape(rows, columns)
        heat = gaussian_filter(counts.astype(float), _BLUR_CELLS, mode="constant")
        # The root keeps one long wait from hiding everywhere else.
        shades = (np.sqrt(heat / max(heat.max(), 1e-9)) * _SHADES).round() / _SHADES
        stops = np.linspace(0, 1, len(HEAT_COLOURS))
        image = np.dstack([np.interp(shades, stops, HEAT_COLOURS[:, at]) for at in (2, 1, 0, 3)])
        return bytes(cv2.imencode(".png", image.astype(np.uint8), [cv2.IMWRITE_PNG_COMPRESSION, 6])[1])

    def path(self, paces: Sequence[Pace], step_s: float) -> str:
        """Through their mean place in each `step_s`, and broken where they were lost."""
        parts = []
        for pace in paces:
            seen = np.isfinite(pace.place[:, 0])
            time_s, points = pace.time_s[seen], self.points(pace.place[seen])
            _, which, counts = np.unique(time_s // step_s, False, True, True)
            time_s, *axes = (np.bincount(which, column) / counts for column in (time_s, *points.T))
            points = np.column_stack(axes).round()
            gap_s = max(step_s, pace.step_s) + 1.5
            parts += [_line(points[rows]) for rows in stretches(counts > 0, time_s, gap_s)]
        return "".join(parts)

    def markings(self, game: Game) -> str:
        """The rectangle that was given, with its lanes."""
        if not (game.pitch and game.is_metric):
            return ""
        return "".join(_line(self.points(line).round()) for line in ground_lines(game.pitch, game.lanes))

    def ruler(self) -> tuple[float, str]:
        """A round length on the ground: how long it is drawn, and its label."""
        scale = float(np.linalg.norm(self.from_place[0, :2]))
        length_m = Axis("", 0, self.size[0] / scale).ticks(10)[1]
        return round(length_m * scale, 1), f"{length_m:g} m"


def ground_lines(pitch: Pitch, lanes: int) -> list[Floats]:
    """The outline, and the ropes between the lanes or else the halfway line."""
    corners = _corners(pitch)
    ropes = [corners[:2] + corners[3] * lane / lanes for lane in range(1, lanes)]
    return [corners[[0, 1, 2, 3, 0]], *(ropes if lanes else [corners[[0, 3]] + corners[1] / 2])]


def _corners(pitch: Pitch) -> Floats:
    return np.asarray(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * pitch.size_m, float)


def _as_the_camera_sees(pitch: Pitch) -> Floats:
    """Its longer side lies across the map, whatever corner the user began at, and it is never mirrored."""
    first, second, third, fourth = np.reshape(pitch.corners_px, (4, 2))
    order = [0, 1] if pitch.size_m[0] >= pitch.size_m[1] else [1, 0]
    along, across = np.array([second - first + third - fourth, fourth - first + third - second])[order]
    rightwards = math.copysign(1, along[0])
    return np.diag([rightwards, rightwards * np.sign(along[0] * across[1] - along[1] * across[0])])[:, order]


def _lengthwise(places_m: Floats) -> Floats:
    """From above, in the rig's own axes unless a much smaller rectangle holds nearly everyone."""
    reach_m = np.linalg.norm(places_m - np.median(places_m, axis=0), axis=1)
    most = places_m[reach_m <= np.percentile(reach_m, 99.8)].astype(np.float32)
    _, (width, height), angle_deg = cv2.minAreaRect(most)
    if width * height > 0.8 * np.ptp(most, axis=0).prod():
        (width, height), angle_deg = np.ptp(most, axis=0).tolist(), 0.0
    angle = math.radians((angle_deg + 90 * (height > width) + 90) % 180 - 90)
    return np.array([[math.cos(angle), math.sin(angle)], [math.sin(angle), -math.cos(angle)]])


def _line(points: Floats) -> str:
    """In steps, which are shorter to write than places."""
    steps = " ".join(map(str, np.diff(points, axis=0).astype(int).ravel().tolist())).replace(" -", "-")
    return f"M{points[0, 0]:.0f} {points[0, 1]:.0f}l{steps or '0 0'}"
