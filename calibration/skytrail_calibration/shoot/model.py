"""What a shoot holds, once read. Places are east-north-up; cameras are forward-right-down."""

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.site.terrain import Terrain

NO_TRACK = -1
GNSS = "gnss"
UNKNOWN_ALTITUDE_M = 20.0
"""A height that is as uncertain as this has no zero."""

_POINT_SIGMA_PX, _POSTURE_SHARE = 1.0, 0.05


def centre_sigma_px(size_px: Floats) -> Floats:
    """Arms, lean and crouch move a box's centre about the body's, however sharp the picture is."""
    return np.asarray(np.hypot(_POINT_SIGMA_PX, _POSTURE_SHARE * np.nan_to_num(size_px).max(axis=1)))


@dataclass(frozen=True, eq=False)
class Observations:
    """Parallel arrays in order of time. Rows with the same time are candidates in one frame."""

    time_s: Floats
    """On the view's own clock."""
    pixel: Floats
    """n x 2, in the raw picture: the box's centre, or the point that was given."""
    sigma_px: Floats
    """Along each axis. Where there is a box, most of it changes slowly, with posture."""
    size_px: Floats
    """n x 2, the box's width and height, or NaN."""
    track: NDArray[np.int64]
    """The same number is the same person, within this view. `NO_TRACK` where the source does not say."""

    @classmethod
    def none(cls) -> "Observations":
        return cls.of_boxes(np.zeros(0), np.zeros((0, 4)), NO_TRACK)

    @classmethod
    def of_boxes(cls, time_s: Floats, boxes_xywh: Floats, track: ArrayLike) -> "Observations":
        size_px = boxes_xywh[:, 2:]
        tracks = np.broadcast_to(track, len(time_s)).astype(np.int64)
        return cls(time_s, boxes_xywh[:, :2] + size_px / 2, centre_sigma_px(size_px), size_px, tracks)

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Observations":
        return Observations(*(getattr(self, part.name)[rows] for part in fields(self)))


@dataclass(frozen=True, eq=False)
class Poses:
    """Where a moving camera was, as parallel arrays in order of time.

    The errors are mostly biases that last for many seconds, so they do not average out.
    """

    time_s: Floats
    position_m: Floats
    """n x 3, east, north and up of the shoot's origin."""
    enu_from_camera: Floats
    """n x 3 x 3."""
    position_sigma_m: Floats
    """n x 3."""
    attitude_sigma_rad: Floats

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Poses":
        return Poses(*(getattr(self, part.name)[rows] for part in fields(self)))


@dataclass(frozen=True, eq=False)
class Flight:
    poses: Poses
    """One for each of the view's observations."""
    path: Poses
    """Every pose that was logged, whether or not anyone was seen."""
    terrain: Terrain | None = None
    """The model that it flew with."""
    range_m: Floats | None = None
    """For each observation, how far away the drone itself put the athlete, or NaN. None if it never did."""
    range_sigma_m: Floats | None = None

    @property
    def knows_altitude(self) -> bool:
        """If not, all its heights are out by one amount, so a terrain model says nothing of its ranges."""
        return bool(np.median(self.path.position_sigma_m[:, 2]) < UNKNOWN_ALTITUDE_M)

    def drift_sigma_m(self, poses: Poses) -> Floats:
        """Heights with no zero lend theirs to the rig, and above it they are as good as the place."""
        return poses.position_sigma_m if self.knows_altitude else poses.position_sigma_m[:, [0, 1, 1]]


class Video(NamedTuple):
    path: Path
    start_s: float
    """Of its first frame, on the view's clock."""
    duration_s: float
    fps: float


class Mark(NamedTuple):
    """Something that stands still, such as a gate's foot or a surveyed point, marked in a picture."""

    name: str
    x: float
    y: float
    time_s: float = math.nan
    """On the view's clock. A moving camera needs it."""


class Stamp(NamedTuple):
    """The time of day at which a view's clock read zero."""

    unix_s: float
    sigma_s: float
    """Of this reading of the clock."""
    clock: str
    """`gnss`, or the name of the camera whose own clock it is."""
    clock_sigma_s: float
    """How wrong that clock may be. It is the same error for every view that the clock stamped."""


class Offset(NamedTuple):
    """A first guess, to be searched for three `sigma_s` either way, and then further if nothing fits."""

    offset_s: float
    sigma_s: float
    source: str
    """`sound`, `gnss` or `file times`."""


@dataclass(frozen=True, eq=False)
class View:
    """One unbroken recording, on one clock. A camera that was started again has several."""

    name: str
    """The camera's, or `camera/recording` where it has several."""
    camera: str
    """The folder's name. Fixed views of one camera share their place, unless it was moved between them."""
    size: tuple[int, int]
    """The picture's width and height."""
    lens: Camera | None
    """At that size."""
    observations: Observations
    flight: Flight | None = None
    """None for a fixed camera."""
    lens_is_guess: bool = False
    """It rests on a nominal field of view, and may be several percent out."""
    videos: tuple[Video, ...] = ()
    marks: tuple[Mark, ...] = ()
    started: Stamp | None = None
    folder: Path | None = None
    """The camera's."""
    keypoints: Path | None = None
    """The `keypoints.csv` beside the recording."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Surveyed places by name. Cameras are under their folder's name, and other names are in lower case."""

    cameras: dict[str, Floats] = field(default_factory=dict)
    gates: dict[str, Floats] = field(default_factory=dict)
    """Every name that starts with `gate`, in the file's order."""
    markers: dict[str, Floats] = field(default_factory=dict)
    geodetic: bool = False
    """Whether these are east, north and up of the shoot's origin. If not, their frame is the surveyor's."""

    @property
    def places(self) -> dict[str, Floats]:
        return self.cameras | self.gates | self.markers

    @property
    def is_course(self) -> bool:
        """It has gates, or a halfpipe's lips."""
        return bool(self.gates) or any(name.startswith("lip") for name in self.markers)


@dataclass(frozen=True, eq=False)
class Shoot:
    folder: Path
    views: tuple[View, ...]
    survey: Survey = field(default_factory=Survey)
    origin: LocalFrame | None = None
    """Of every flight's poses, and of a geodetic survey. None if the shoot has no place on the earth."""
    terrain: Terrain | None = None
    """`terrain.npz` in the shoot's folder, or else the first that a flight carried."""
    heard: dict[tuple[str, str], Offset] = field(default_factory=dict)
    """Offsets found in the sound, by the views' names. `first_offset` takes them into account."""
    notes: tuple[str, ...] = ()
    """What the user should be told, a line each: files that were left out, and what is missing costs."""
    model: Path | None = None
    """The detector that was asked for, or else the shoot's own. None for the default."""
    is_team: bool = False
    """Everyone counts, and not one athlete at a time among bystanders. Cut boxes are then kept."""

    def first_offset(self, a: View, b: View) -> Offset | None:
        """What to add to a time on `b`'s clock to get the same moment on `a`'s, if anything says."""
        found = [self.heard.get((a.name, b.name)), _by_stamps(a.started, b.started)]
        if back := self.heard.get((b.name, a.name)):
            found.append(back._replace(offset_s=-back.offset_s))
        return min(filter(None, found), key=lambda offset: offset.sigma_s, default=None)


def _by_stamps(a: Stamp | None, b: Stamp | None) -> Offset | None:
    if a is None or b is None:
        return None
    clocks = () if a.clock == b.clock else (a.clock_sigma_s, b.clock_sigma_s)
    sigma_s = math.hypot(a.sigma_s, b.sigma_s, *clocks)
    source = GNSS if a.clock == b.clock == GNSS else "file times"
    return Offset(b.unix_s - a.unix_s, sigma_s, source) if math.isfinite(sigma_s) else None
