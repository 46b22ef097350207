"""From taps in the videos to places."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from skytrail.errors import SkytrailError
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.text import one_line
from skytrail_ground.sports.gates import Mark
from skytrail_ground.sports.locate import WORST_POLE_M, Ray, Slope, clustered, ray_through
from skytrail_ground.sports.results import Frame
from skytrail_ground.sports.taps import Tap, read_taps

TappedRays = dict[Tap, Ray | None]


def tapped_rays(paths: Sequence[Path], footage: Sequence[Footage], frame: Frame) -> TappedRays:
    """A tap that is in two files counts once."""
    rays = {}
    for path in paths:
        for number, tap in enumerate(read_taps(path), 1):
            video = _video_of(tap, footage, f"{path}, tap {number}")
            rays[tap] = ray_through(video, video.rig_s(tap.time_s), (tap.x, tap.y), frame)
    return rays


def tapped_poles(rays: TappedRays, slope: Slope, notes: list[str]) -> list[Mark]:
    found = [
        (name, each) for name, own in _gates_by_name(rays).items() for each in clustered(own, slope, 0.0)
    ]
    found = [(name, each) for name, each in found if each.sigma_m < WORST_POLE_M]
    if unused := sum(tap.kind == "gate" for tap in rays) - sum(len(each.rays) for _, each in found):
        notes.append(
            f"Left out {unused} of the taps on gates, which could not be placed on the snow near a run. "
            "Tap from closer or higher, or from a second camera."
        )
    return [Mark(name, "taps", each.position_m, each.sigma_m) for name, each in found]


def _gates_by_name(rays: TappedRays) -> dict[str, list[Ray]]:
    named = defaultdict(list)
    for tap, ray in rays.items():
        if ray and tap.kind == "gate":
            named[one_line(tap.name)].append(ray)
    return named


def _video_of(tap: Tap, footage: Sequence[Footage], where: str) -> Footage:
    own = [video for video in footage if video.camera == tap.camera]
    if not own:
        cameras = ", ".join(sorted({video.camera for video in footage})) or "none"
        raise SkytrailError(
            f"{where}: no video of a camera {tap.camera!r} was fused; those with one are {cameras}"
        )
    named = [video for video in own if not tap.video or video.path.as_posix().endswith(f"/{tap.video}")]
    if len(named) != 1:
        names = ", ".join(f"{video.path.parent.name}/{video.path.name}" for video in own)
        raise SkytrailError(f'{where}: set "video" to one of {names}')
    lens, length_s = named[0].lens, named[0].video_s(named[0].end_s)
    if not (0 <= tap.x <= lens.width and 0 <= tap.y <= lens.height and tap.time_s <= length_s + 0.1):
        raise SkytrailError(
            f"{where} is outside its video, of {lens.width} x {lens.height} pixels and {length_s:.1f} s"
        )
    return named[0]
