"""A drone follow-cam for athletes too fast for consumer drones.

>>> for target in skytrail.track_video("run.mp4", pick=skytrail.Box(610, 320, 40, 90)):
...     print(target.time_s, target.state.value, target.box)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skytrail.api import track_video as track_video
    from skytrail.camera.frame import Frame as Frame
    from skytrail.camera.reader import EndOfVideo as EndOfVideo
    from skytrail.camera.reader import Source as Source
    from skytrail.camera.sources import open_source as open_source
    from skytrail.detect.load import load_detector as load_detector
    from skytrail.errors import SkytrailError as SkytrailError
    from skytrail.geometry.box import Box as Box
    from skytrail.geometry.box import Point as Point
    from skytrail.team.tracker import TeamTracker as TeamTracker
    from skytrail.track.profile import load_profile as load_profile
    from skytrail.track.target import State as State
    from skytrail.track.target import Target as Target
    from skytrail.track.tracker import Tracker as Tracker
else:
    # Each name is imported on first use, so that the command line starts at once.
    _HOMES = {
        "Box": "geometry.box",
        "EndOfVideo": "camera.reader",
        "Frame": "camera.frame",
        "Point": "geometry.box",
        "SkytrailError": "errors",
        "Source": "camera.reader",
        "State": "track.target",
        "Target": "track.target",
        "TeamTracker": "team.tracker",
        "Tracker": "track.tracker",
        "load_detector": "detect.load",
        "load_profile": "track.profile",
        "open_source": "camera.sources",
        "track_video": "api",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'skytrail' has no attribute {name!r}")
        return getattr(import_module(f"skytrail.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
