"""What a shoot now holds."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from skytrail_calibration.shoot import Shoot, View


def listing(shoot: Shoot) -> Iterator[str]:
    """Each recording, and its first clock offset from the best-timed of the earliest."""
    timed = [(view.started, view) for view in shoot.views if view.started]
    first = min(timed, key=lambda each: (each[0].clock_sigma_s, each[0].unix_s), default=None)
    width = max(len(view.name) for view in shoot.views)
    for view in shoot.views:
        if first is None or (offset := shoot.first_offset(first[1], view)) is None:
            when = "no time of its own"
        elif view is first[1]:
            when = f"starts {datetime(1970, 1, 1) + timedelta(seconds=first[0].unix_s):%Y-%m-%d %H:%M:%S}"
        else:
            when = f"starts {offset.offset_s:+.1f} s from {first[1].name}, give or take {offset.sigma_s:.1f}"
        yield f"{view.name:{width}}  {_length(view):>8}  {when}{_remarks(view)}"
    yield from shoot.notes


def _length(view: View) -> str:
    time_s = view.flight.path.time_s if view.flight else view.observations.time_s
    filmed_s = sum(video.duration_s for video in view.videos)
    return str(timedelta(seconds=round(filmed_s or (time_s[-1] - time_s[0] if len(time_s) else 0))))


def _remarks(view: View) -> str:
    chapters = f"; {len(view.videos)} chapters" if len(view.videos) > 1 else ""
    return chapters + ("; no camera.yaml" if view.lens is None or view.lens_is_guess else "")
