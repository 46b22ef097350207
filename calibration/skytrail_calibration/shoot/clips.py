"""Video files: what each says of itself, and which are chapters of one recording."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from skytrail.arrays import Floats
from skytrail.camera.feed import DEFAULT_FPS
from skytrail.camera.files import open_local, video_file, video_stream
from skytrail_calibration.shoot.model import Video

_CHAPTERED = (
    re.compile(r"(?P<take>G[HXS])(?P<chapter>\d\d)(?P<number>\d{4})"),
    re.compile(r"(?P<take>G)(?:OPR|P(?P<chapter>\d\d))(?P<number>\d{4})"),
    re.compile(r"(?P<take>DJI)_(?P<number>\d{4})_(?P<chapter>\d{3})"),
)
"""GoPro since the HERO6, GoPro before it, and DJI's Osmo."""
_DJI = re.compile(r"DJI_(?:\d{14}_)?(?P<number>\d{4})(?P<lens>_[A-Z])?")
"""DJI's drones give the rest of a recording the next number, so only the times tell it from a new one."""
_DJI_JOIN_S = 1.5
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16


@dataclass(frozen=True)
class Clip:
    path: Path
    size: tuple[int, int]
    fps: float
    duration_s: float
    created_s: float | None
    """Its start by the camera's clock, as Unix time if that clock were in UTC. Whole seconds, mostly."""
    timecode: str | None


def probe(path: Path) -> Clip:
    """Raises SkytrailError for a file that cannot be played."""
    with closing(video_file(path, None).pictures) as pictures:
        height, width, _ = next(pictures)[1].shape
    with open_local(path) as container:
        stream = video_stream(container, str(path))
        fps = float(stream.guessed_rate or DEFAULT_FPS)
        duration_s = (container.duration or 0) / av.time_base
        if stream.duration and stream.time_base:
            duration_s = float(stream.duration * stream.time_base)
        tags = (each.metadata.get("timecode") for each in (container, *container.streams))
        timecode = next(filter(None, tags), None)
        return Clip(path, (width, height), fps, duration_s, _created_s(container, duration_s), timecode)


def _created_s(container: InputContainer, duration_s: float) -> float | None:
    with suppress(ValueError, OverflowError):
        created = datetime.fromisoformat(container.metadata.get("creation_time", "").removesuffix("Z"))
        # Android stamps a file when it closes it.
        late_s = duration_s if "com.android.version" in container.metadata else 0.0
        return created.replace(tzinfo=created.tzinfo or timezone.utc).timestamp() - late_s
    return None


def recordings(clips: Iterable[Clip]) -> list[list[Clip]]:
    """Chapters joined in order. After a missing chapter, a new recording starts."""
    joined: list[list[Clip]] = []
    for clip in sorted(clips, key=lambda clip: (_place(clip), clip.path)):
        if joined and _continues(joined[-1][-1], clip):
            joined[-1].append(clip)
        else:
            joined.append([clip])
    return joined


def is_later_chapter(clip: Clip) -> bool:
    take, chapter = _place(clip)
    return not take.startswith("DJI") and chapter > (0 if take.startswith("G ") else 1)


def _place(clip: Clip) -> tuple[str, int]:
    """What its chapters have in common, and which of them it is."""
    stem = clip.path.stem.upper()
    for pattern in _CHAPTERED:
        if found := pattern.fullmatch(stem):
            return f"{found['take']} {found['number']}", int(found["chapter"] or 0)
    if found := _DJI.fullmatch(stem):
        return f"DJI{found['lens'] or ''}", int(found["number"])
    return stem, 0


def _continues(before: Clip, clip: Clip) -> bool:
    take, chapter = _place(clip)
    if _place(before) != (take, chapter - 1) or before.size != clip.size:
        return False
    if not _DJI.fullmatch(clip.path.stem.upper()):
        return True
    if before.created_s is None or clip.created_s is None:
        return False
    return abs(clip.created_s - before.created_s - before.duration_s) < _DJI_JOIN_S


def as_videos(clips: Sequence[Clip], start_s: float = 0.0) -> tuple[Video, ...]:
    starts_s = accumulate((clip.duration_s for clip in clips), initial=start_s)
    return tuple(Video(c.path, at_s, c.duration_s, c.fps) for c, at_s in zip(clips, starts_s, strict=False))


def frame_times_s(clips: Sequence[Clip]) -> Floats:
    """Of every frame of a recording, without decoding any."""
    times_s = []
    for video in as_videos(clips):
        with open_local(video.path) as container:
            stream = video_stream(container, str(video.path))
            ticks = [p.pts for p in container.demux(stream) if p.size and not p.is_discard]
            if None in ticks or container.format.name == "avi":
                own_s = np.arange(len(ticks)) / video.fps
            else:
                own_s = np.sort(np.array(ticks, float)) * float(stream.time_base or 0)
        times_s.append(video.start_s + own_s - own_s[0])
    return np.concatenate(times_s)


def fingerprint(path: Path) -> str:
    """Of the length and of samples from end to end: quick on gigabytes, and the same for a copy."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for position in np.linspace(0, max(size - _SAMPLE_BYTES, 0), _SAMPLES):
            file.seek(int(position))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:24]
