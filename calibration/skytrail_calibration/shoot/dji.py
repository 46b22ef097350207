"""A moving view from a DJI drone's subtitles."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy  # Its parts load on first use, and most shoots have no DJI.
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_calibration.shoot.clocks import SET_BY_HAND_S
from skytrail_calibration.shoot.model import Flight, Observations, Poses, Stamp
from skytrail_calibration.shoot.subtitles import Cues, read_cues

TAKE_OFF = "takeoff"
"""The survey's name for the place from which heights are counted."""

_LEVEL_SIGMA_M, _HEIGHT_SIGMA_M, _ALTITUDE_SIGMA_M = 1.5, 1.0, 50.0
_METRES_A_DEGREE, _HOVERING_M = 111_000, 2.0
_ATTITUDE_SIGMA_RAD = math.radians(2)
"""The heading is a compass's."""
_LATE_SHARE = 0.3
"""A cue does not say when in its interval it was measured."""
_LONGEST_GAP_S, _PATH_STEP_S = 2.5, 0.04
_FILM_WIDTH_MM, _USUAL_FOCAL_MM = 34.6, 24.0
"""Video takes the whole width of a 4:3 sensor, whose diagonal the equivalent focal length refers to."""


class Telemetry:
    def __init__(self, files: Sequence[Path], starts_s: Sequence[float]) -> None:
        """The files of one recording, and where each starts on its clock."""
        parts = [read_cues(path) for path in files]
        parts = [part._replace(time_s=part.time_s + at_s) for part, at_s in zip(parts, starts_s, strict=True)]
        self._all = cues = Cues(*map(np.concatenate, zip(*parts, strict=True)))
        self._placed = ~np.isnan(cues.latitude_deg) & ~np.isnan(np.fmax(cues.height_m, cues.altitude_m))
        self._aimed = self._placed & ~np.isnan(cues.pitch_deg + cues.roll_deg + cues.yaw_deg)
        focals_mm = np.where(cues.focal_mm > 0, cues.focal_mm, _USUAL_FOCAL_MM)
        values_mm, counts = np.unique(focals_mm[self._aimed], return_counts=True)
        self._focal_mm = float(values_mm[counts.argmax()]) if len(counts) else _USUAL_FOCAL_MM
        rows = np.flatnonzero(self._aimed & (focals_mm == self._focal_mm) & (cues.stabilised == 0))
        rows = rows[np.unique(cues.time_s[rows], return_index=True)[1]]
        self._cues = Cues(*(column[rows] for column in cues))

    @property
    def unusable(self) -> str | None:
        """Why it cannot be a view."""
        if np.isnan(self._all.latitude_deg).all():
            return "its .srt has no position: it is empty, or the drone had no GNSS fix or writes none"
        if np.isnan(self._all.yaw_deg).all():
            return f"its .srt has no gimbal angles to say where the camera looked{self._other_use()}"
        if len(self._cues.time_s) > 1:
            return None
        if self._all.stabilised.any():
            return "electronic stabilisation moves its picture away from the gimbal's angles; switch that off"
        return "fewer than two cues of its .srt have a position, a height and the gimbal's angles"

    def _other_use(self) -> str:
        """The positions tell whether it hovered, though not whether it turned."""
        cues = self._all
        height_m = np.where(np.isnan(cues.height_m), cues.altitude_m, cues.height_m)
        places = np.column_stack([cues.latitude_deg, cues.longitude_deg, height_m])
        places = (
            places[self._placed] if self._placed.any() else np.nan_to_num(places[~np.isnan(places[:, 0])])
        )
        moved_m = np.linalg.norm(np.ptp(LocalFrame(*places[0].tolist()).ned(places), axis=0))
        if moved_m > _HOVERING_M:
            return (
                f", and it moved {moved_m:.0f} m, so it is no fixed camera either. "
                "`skytrail trail` can still draw the athlete's line on its video"
            )
        return (
            ". It hovered: if the camera did not turn either, rename the .srt to .txt to use it as a fixed "
            "camera. At 40 m, each degree that it drifts then costs 0.7 m"
        )

    def costs(self, take_off_m: float | None) -> list[str]:
        """What makes it a weaker view than it could be."""
        cues, costs = self._cues, []
        if (unused := 1 - len(cues.time_s) / len(self._all.time_s)) > 0.02:
            costs.append(f"{unused:.0%} of its cues lack a fix or angles, or are zoomed or stabilised")
        if (step_s := np.median(np.diff(cues.time_s))) > 0.3:
            costs.append(f"its angles come only every {step_s:.0f} s, so it counts for little while it turns")
        if not self._is_levelled(take_off_m):
            costs.append(
                f"its altitude may be tens of metres out; give survey.csv a row `{TAKE_OFF}`, "
                "with latitude, longitude and height"
            )
        return costs

    def started(self, camera: str) -> Stamp | None:
        offsets_s = (self._all.clock_s - self._all.time_s)[~np.isnan(self._all.clock_s)]
        sigma_s = 0.1 if (self._all.clock_s % 1 > 0).any() else 0.7
        return Stamp(float(np.median(offsets_s)), sigma_s, camera, SET_BY_HAND_S) if len(offsets_s) else None

    def lens(self, size: tuple[int, int]) -> Camera:
        focal_px = max(size) * self._focal_mm / _FILM_WIDTH_MM
        return Camera(*size, focal_px, focal_px, size[0] / 2, size[1] / 2)

    def origin(self) -> LocalFrame:
        return LocalFrame(*self._geodetic(None)[0].tolist())

    def flight(
        self, seen: Observations, origin: LocalFrame, take_off_m: float | None
    ) -> tuple[Observations, Flight]:
        """Without the observations that have no cue near them. `take_off_m` is above sea level."""
        first_s, last_s = self._cues.time_s[[0, -1]]
        path_s = np.linspace(first_s, last_s, math.ceil((last_s - first_s) / _PATH_STEP_S) + 1)
        seen = seen[self._covers(seen.time_s)]
        poses, path = (
            self._poses(at_s, origin, take_off_m) for at_s in (seen.time_s, path_s[self._covers(path_s)])
        )
        return seen, Flight(poses, path)

    def _covers(self, time_s: Floats) -> NDArray[np.bool_]:
        cue_s = self._cues.time_s
        before, after = np.searchsorted(cue_s, time_s, "right") - 1, np.searchsorted(cue_s, time_s)
        gap_s = cue_s[after.clip(max=len(cue_s) - 1)] - cue_s[before]
        return np.asarray((before >= 0) & (after < len(cue_s)) & (gap_s <= _LONGEST_GAP_S))

    def _is_levelled(self, take_off_m: float | None) -> bool:
        return take_off_m is not None and not np.isnan(self._cues.height_m).any()

    def _geodetic(self, take_off_m: float | None) -> Floats:
        cues = self._cues
        altitude_m = np.where(np.isnan(cues.altitude_m), cues.height_m, cues.altitude_m)
        if self._is_levelled(take_off_m):
            altitude_m = cues.height_m + (take_off_m or 0.0)
        return np.column_stack([cues.latitude_deg, cues.longitude_deg, altitude_m])

    def _poses(self, time_s: Floats, origin: LocalFrame, take_off_m: float | None) -> Poses:
        cues = self._cues
        position_m = _smooth(cues.time_s, origin.ned(self._geodetic(take_off_m)) @ ENU_FROM_NED)
        angles_rad = np.unwrap(np.radians([cues.yaw_deg, cues.pitch_deg, cues.roll_deg])).T
        turn = _smooth(cues.time_s, angles_rad)
        late_s = _LATE_SHARE * np.median(np.diff(cues.time_s))
        level_m = math.hypot(_LEVEL_SIGMA_M, cues.step_deg.max() * _METRES_A_DEGREE / math.sqrt(12))
        up_m = _HEIGHT_SIGMA_M if self._is_levelled(take_off_m) else _ALTITUDE_SIGMA_M
        turns = scipy.spatial.transform.Rotation.from_euler("ZYX", turn(np.append(time_s, 0)))
        return Poses(
            time_s,
            position_m(time_s),
            ENU_FROM_NED @ turns.as_matrix()[:-1],
            np.hypot((level_m, level_m, up_m), late_s * position_m(time_s, 1)),
            np.hypot(_ATTITUDE_SIGMA_RAD, late_s * np.linalg.norm(turn(time_s, 1), axis=1)),
        )


def _smooth(time_s: Floats, values: Floats) -> "scipy.interpolate.PchipInterpolator":
    """Cues come with every frame but repeat the last reading, so only the start of a short repeat counts."""
    changes = np.append(True, np.diff(values, axis=0).any(axis=1))
    since_s = time_s - np.maximum.accumulate(np.where(changes, time_s, -np.inf))
    kept = changes | (since_s > 0.25)
    kept[-1] = True
    return scipy.interpolate.PchipInterpolator(time_s[kept], values[kept])
