"""A rig that is partly known, and what it says of a view that is not yet in it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skytrail_calibration.rig.choose import Doubt
from skytrail_calibration.rig.frame import Frame
from skytrail_calibration.rig.meet import Beams, cast, joined
from skytrail_calibration.rig.model import Mounting, RigCamera
from skytrail_calibration.rig.search import Window
from skytrail_calibration.rig.tracks import TICK_S, Track
from skytrail_calibration.shoot import Shoot

_USUAL_RANGE_M = 30.0


class Placed:
    met: Beams
    """Where the cameras agree on the athlete."""

    def __init__(self, shoot: Shoot, tracks: Mapping[str, Track]) -> None:
        self.shoot, self.tracks = shoot, tracks
        self.views = {name: track.view for name, track in tracks.items()}
        self.cameras: dict[str, RigCamera] = {}
        self.stands: dict[str, str] = {}
        """For each view, the first that has the same pose."""
        self.doubts: dict[str, Doubt] = {}
        self.frame = Frame()

    @property
    def usual_range_m(self) -> float:
        return float(np.median(self.met.range_m)) if len(self.met) else _USUAL_RANGE_M

    def is_unmatched(self, name: str) -> bool:
        """Nothing has fitted it at all, as against too much."""
        return self.doubts.get(name, Doubt("no-overlap")).problem == "no-overlap"

    def unplaced(self) -> list[str]:
        return [name for name in self.tracks if name not in self.cameras]

    def fixed(self) -> list[str]:
        return [name for name, camera in self.cameras.items() if not camera.mounting]

    def siblings(self, name: str) -> list[str]:
        """The stands of the same camera's placed recordings."""
        folder = self.views[name].camera
        return [one for one in self.fixed() if self.views[one].camera == folder and self.stands[one] == one]

    def ranged(self, tracks: Mapping[str, Track]) -> Beams:
        """Where the athlete was: by two views, or else by a drone's own reckoning."""
        flights = [cast(camera, tracks[name]) for name, camera in self.cameras.items() if camera.mounting]
        return joined([self.met, *(beams[~np.isin(beams.tick, self.met.tick)] for beams in flights)])[0]

    def window(self, name: str) -> Window | None:
        view, windows = self.views[name], []
        own_s = self.tracks[name].seen.time_s
        for other, camera in self.cameras.items():
            if hint := self.shoot.first_offset(self.views[other], view):
                middle_s = own_s.mean() if len(own_s) else 0.0
                offset_s = camera.clock.offset_s + camera.clock.rate * (hint.offset_s + middle_s) - middle_s
                windows.append(Window(float(offset_s), 3 * hint.sigma_s + TICK_S))
        return min(windows, key=lambda window: window.reach_s, default=None)

    def fresh(self, name: str) -> RigCamera:
        """With what it shares with the camera's other recordings, if there are any."""
        track = self.tracks[name]
        camera = RigCamera(name, track.lens, mounting=Mounting() if track.view.flight else None)
        for other in self.cameras.values():
            if self.views[other.name].camera != track.view.camera:
                continue
            if self.tracks[other.name].lens == track.lens:
                camera = replace(camera, lens=other.lens, readout_s=other.readout_s)
            if camera.mounting and other.mounting:
                mounting = Mounting(
                    latency_s=other.mounting.latency_s, range_scale=other.mounting.range_scale
                )
                camera = replace(camera, enu_from_camera=other.enu_from_camera, mounting=mounting)
        return camera
