"""The scene that a model's scene head sees, steadied over time."""

import json
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.detect.detector import EngineDetector
from skytrail.detect.load import is_engine
from skytrail.detect.metadata import SCENES_KEY, read_properties
from skytrail.errors import SkytrailError

VERSION = 1

_OPINION_S = 0.1
"""The head errs in runs, so the frames of this long count as one opinion."""
_LEAST_PROBABILITY = 0.01


class Scenes:
    """A hidden Markov model's filter: a scene is left readily only for one that followed it in training."""

    def __init__(self, detector: EngineDetector, names: list[str], rates_hz: Floats) -> None:
        """`rates_hz` says how often a second of each scene, by row, gives way to each other."""
        self.names, self._detector, self._rates_hz = names, detector, rates_hz
        self.forget()

    def forget(self) -> None:
        """After a cut, the last frames say nothing of the next."""
        self._belief, self._time_s = np.full(len(self.names), 1 / len(self.names)), -np.inf

    @property
    def probabilities(self) -> Floats:
        """By `names`, from the detector's last image alone."""
        return self._detector.candidates[-len(self.names) :, 0].astype(float)

    def update(self, time_s: float) -> str:
        """Call it after each `detect`."""
        passed_s, self._time_s = np.clip(time_s - self._time_s, 0, 1), time_s
        flows = self._belief[:, None] * self._rates_hz * passed_s
        flows /= np.maximum(self._rates_hz.sum(axis=1, keepdims=True) * passed_s, 1)
        expected = (self._belief - flows.sum(axis=1)).clip(0) + flows.sum(axis=0)
        belief = expected * np.fmax(self.probabilities, _LEAST_PROBABILITY) ** min(passed_s / _OPINION_S, 1)
        self._belief = belief / belief.sum()
        return self.names[int(self._belief.argmax())]


def scenes_of(detector: EngineDetector, model: Path) -> Scenes | None:
    """None unless the file from which `detector` was loaded has a scene head."""
    if (
        is_engine(model)
        or (text := read_properties(model.read_bytes(), model).get(SCENES_KEY.encode())) is None
    ):
        return None
    try:
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise SkytrailError(f"{model} has a scene head from a newer Skytrail; update this one")
        names = list(map(str, stored["names"]))
        return Scenes(detector, names, np.array(stored["rates_hz"], float).reshape(len(names), len(names)))
    except (KeyError, TypeError, ValueError) as error:
        raise SkytrailError(f"{model} has a damaged scene head; export it again") from error
