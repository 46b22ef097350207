"""Clock offsets from sound. Its onsets propose an offset, and the waveforms must then bear it out.

Wind, and two unrelated bangs, give onsets that match by chance; only the same sound gives the same waveform.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import av
import numpy as np
import scipy  # Its `signal` is slow to import, and loads only if a shoot has sound.
from numpy.typing import NDArray
from scipy import ndimage

from skytrail.arrays import Floats
from skytrail.camera.files import open_local, video_stream
from skytrail_calibration.shoot.cache import cached
from skytrail_calibration.shoot.model import Offset, Shoot, View

RATE_HZ = 8000
_TRAVEL_SIGMA_S = 0.3
"""Sound takes this long over 100 m, and where it came from is unknown."""
_DRIFT = 1e-4
"""The most by which two cameras' clocks differ in rate."""
_BAND_HZ = (300, 3500)
"""Wind is mostly below it."""
_HOP = 400
_HOP_S = _HOP / RATE_HZ
_BANDS, _HOPS_AT_ONCE = 8, 2000
_OWN_NOISES_S = 1.5
"""Cameras of one make beep alike as they start and stop."""
_PROPOSALS, _LEAST_PROMINENCE, _CLEAR_LEAD = 12, 2.5, 1.4
_SNIPPETS, _SNIPPET_S, _SLACK_S, _SAME_WAVEFORM = 5, 0.6, 0.15, 9.0


def listen(shoot: Shoot, say: Callable[[str], None]) -> dict[tuple[str, str], Offset]:
    """For each pair of cameras' views that clearly share a sound."""
    audible = [view for view in shoot.views if view.videos and _has_sound(view.videos[0].path)]
    if len({view.camera for view in audible}) < 2:
        return {}
    sounds = {view.name: Sound.of(shoot.folder, view, say) for view in audible}
    heard = {}
    for a, b in combinations(audible, 2):
        if a.camera != b.camera and (
            found := match(sounds[a.name], sounds[b.name], shoot.first_offset(a, b))
        ):
            heard[a.name, b.name] = found
    return heard


class Sound:
    def __init__(self, chapters: list[tuple[float, NDArray[np.int16]]]) -> None:
        """Each chapter's start, and its samples at `RATE_HZ`."""
        self._chapters = chapters
        self.onsets = np.zeros(max(round(at_s / _HOP_S) + len(samples) // _HOP for at_s, samples in chapters))
        """How sharply the sound rises at each hop."""
        for start_s, samples in chapters:
            own = _onsets(samples)
            self.onsets[round(start_s / _HOP_S) :][: len(own)] = own
        ends = round(_OWN_NOISES_S / _HOP_S)
        self.onsets[:ends] = self.onsets[-ends:] = 0

    @classmethod
    def of(cls, shoot: Path, view: View, say: Callable[[str], None]) -> "Sound":
        def decode(path: Path) -> NDArray[np.int16]:
            say(f"Listening to {path.relative_to(shoot)}")
            return samples_of(path)

        return cls(
            [(v.start_s, cached(shoot, v.path, "sound", partial(decode, v.path))) for v in view.videos]
        )

    def snippet(self, start_s: float, length_s: float) -> Floats:
        snippet = np.zeros(round(length_s * RATE_HZ))
        for chapter_s, samples in self._chapters:
            first = round((start_s - chapter_s) * RATE_HZ)
            part = samples[max(first, 0) : max(first + len(snippet), 0)]
            snippet[max(-first, 0) :][: len(part)] = part
        return snippet


def match(a: Sound, b: Sound, guess: Offset | None = None) -> Offset | None:
    """What to add to a time in `b` to get that in `a`. None unless one offset is clearly the best."""
    shared_s = min(len(a.onsets), len(b.onsets)) * _HOP_S
    if shared_s <= 2 * _OWN_NOISES_S:
        return None
    drift_s = _DRIFT * shared_s
    borne_out = [
        (score, offset_s)
        for score, near_s in _proposals(a, b, drift_s, guess)
        if (offset_s := _confirm(a, b, near_s, drift_s)) is not None
    ]
    # A start signal sounds the same for every run.
    if not borne_out or (len(borne_out) > 1 and borne_out[0][0] < _CLEAR_LEAD * borne_out[1][0]):
        return None
    return Offset(borne_out[0][1], math.hypot(_TRAVEL_SIGMA_S, drift_s / 3), "sound")


def _proposals(a: Sound, b: Sound, drift_s: float, guess: Offset | None) -> Iterator[tuple[float, float]]:
    """Scores and offsets, best first."""
    offsets_s = scipy.signal.correlation_lags(len(a.onsets), len(b.onsets)) * _HOP_S
    allowed = abs(offsets_s - guess.offset_s) < 5 * guess.sigma_s + 2 if guess else np.isfinite(offsets_s)
    if not allowed.any():
        return
    score = scipy.signal.correlate(a.onsets - a.onsets.mean(), b.onsets - b.onsets.mean(), method="fft")
    score = ndimage.gaussian_filter1d(score, max(drift_s / 2 / _HOP_S, 0.7))
    peaks, _ = scipy.signal.find_peaks(
        score * allowed, _LEAST_PROMINENCE * score.std(), distance=1.5 / _HOP_S
    )
    for peak in peaks[np.argsort(-score[peaks])][:_PROPOSALS]:
        yield score[peak], offsets_s[peak]


def _confirm(a: Sound, b: Sound, offset_s: float, drift_s: float) -> float | None:
    """The offset at which the waveforms agree, at the moments when both have an onset."""
    lag, slack_s = round(offset_s / _HOP_S), _SLACK_S + drift_s
    hops = np.arange(max(0, -lag), min(len(b.onsets), len(a.onsets) - lag))
    both = ndimage.maximum_filter1d(a.onsets, 1 + 2 * round(slack_s / _HOP_S))[hops + lag] * b.onsets[hops]
    peaks, _ = scipy.signal.find_peaks(both, distance=_SNIPPET_S / _HOP_S)
    found = []
    for hop in hops[peaks[np.argsort(-both[peaks])][:_SNIPPETS]]:
        start_s = (hop - 2) * _HOP_S
        around = a.snippet(start_s + offset_s - slack_s, _SNIPPET_S + 2 * slack_s)
        if (into_s := _find(b.snippet(start_s, _SNIPPET_S), around)) is not None:
            found.append(offset_s - slack_s + into_s)
    return float(np.median(found)) if found else None


def _find(snippet: Floats, around: Floats) -> float | None:
    """Where the snippet starts, by correlating the two once each is white and evenly loud."""
    ours, theirs = _flattened(snippet), _flattened(around)
    fit = abs(scipy.signal.correlate(theirs, ours, "valid", "fft"))
    return float(fit.argmax()) / RATE_HZ if fit.max() > _SAME_WAVEFORM * np.median(fit) / 0.6745 else None


def _flattened(samples: Floats) -> Floats:
    """Neither a hum nor a bang may outweigh the rest, since any two of those look alike."""
    spectrum, hz = scipy.fft.rfft(samples), scipy.fft.rfftfreq(len(samples), 1 / RATE_HZ)
    level = ndimage.uniform_filter1d(abs(spectrum), 9) + 1e-3
    white = scipy.fft.irfft(spectrum / level * ((hz > _BAND_HZ[0]) & (hz < _BAND_HZ[1])), len(samples))
    return np.asarray(white / np.sqrt(ndimage.uniform_filter1d(white**2, 40).clip(0) + 1e-12))


def _onsets(samples: NDArray[np.int16]) -> Floats:
    hops = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP)
    edges = (np.geomspace(*_BAND_HZ, _BANDS + 1) * _HOP_S).astype(int)
    window, levels = np.hanning(_HOP).astype(np.float32), [np.zeros((0, _BANDS))]
    for first in range(0, len(hops), _HOPS_AT_ONCE):
        power = abs(scipy.fft.rfft(hops[first : first + _HOPS_AT_ONCE] * window)) ** 2
        levels.append(np.log(np.add.reduceat(power, edges, axis=1)[:, :-1] + _HOP))
    level = np.concatenate(levels)
    rise = level - np.concatenate([level[:1], level[:1], level])[: len(level)]
    # Each band counts by how unusual its rise is, so that those full of gusts count for little.
    usual = np.sqrt(np.mean(rise**2, axis=0)) + 0.1 if len(rise) else 1.0
    return np.asarray((rise / usual - 1.5).clip(0, 6).sum(axis=1))


def _has_sound(path: Path) -> bool:
    with open_local(path) as container:
        return any(stream.codec_context for stream in container.streams.audio)


def samples_of(path: Path) -> NDArray[np.int16]:
    """In mono at `RATE_HZ`, from the first picture on, as far as the sound can be decoded."""
    resampler = av.AudioResampler("s16", "mono", RATE_HZ, frame_size=4 * RATE_HZ)
    parts: list[NDArray[Any]] = [np.zeros(0, np.int16)]
    with open_local(path) as container:
        video, first_s = video_stream(container, str(path)), None
        audio = next((stream for stream in container.streams.audio if stream.codec_context), None)
        try:
            for frame in container.decode(audio) if audio else ():
                first_s = frame.time or 0.0 if first_s is None else first_s
                parts += [block.to_ndarray()[0] for block in resampler.resample(frame)]
            parts += [block.to_ndarray()[0] for block in resampler.resample(None)]
        except (av.FFmpegError, ValueError):  # Sound is only a hint, so what came before is enough.
            pass
        late = round(((first_s or 0.0) - float((video.start_time or 0) * (video.time_base or 0))) * RATE_HZ)
    samples = np.concatenate(parts)
    return np.pad(samples, (min(late, len(samples)), 0)) if late > 0 else samples[-late:]
