"""What the team tracker assumes. Lengths are in diagonals of an athlete's box, and evidence in log-odds."""

from functools import cache
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from skytrail.arrays import Floats
from skytrail.settings import Table

Records: TypeAlias = NDArray[Any]
"""An array with named fields, which compiled code reads by name."""

X, BOTTOM, TOP, WIDTH = range(4)
"""The axes that are filtered. Feet and head are kept apart, since a raised arm or a hidden leg moves one."""

Positive = Annotated[float, Field(gt=0, le=1e3)]
Weight = Annotated[float, Field(ge=0, le=1e3)]
Share = Annotated[float, Field(ge=0, le=1)]


class Regime(Table):
    """One way of moving, with the Kalman noise and the cIoU weight that suit it."""

    share: Positive = 1.0
    """How common it is, against the others."""
    memory_s: Positive
    """How long a velocity lasts."""
    speed: Positive
    """The spread of the speed across the picture, in lengths a second."""
    wander: Positive
    """How far the box strays from its course in a second."""
    morph: Positive
    """How far its width and its top stray besides."""
    aspect_weight: Weight = 1.0
    """Of the shapes' misfit, within the cIoU."""
    pace: Weight | None = None
    """The speed that marks it, in lengths a second. Without this, only its filter's fit tells it."""
    then: list[str] | None = None
    """The regimes that may follow it. Without this, any may."""


class Linking(Table):
    """In place of the offline linking's own values."""

    even_score: Share | None = None
    """A detection with this score is as likely false as true."""
    entry_cost: Positive | None = None
    """To begin or end a track."""


class TeamSettings(Table):
    regimes: dict[str, Regime] = Field(
        default={
            "steady": Regime(share=1.0, memory_s=3.1, speed=0.85, wander=0.0086, morph=0.24),
            "agile": Regime(share=1.4, memory_s=0.56, speed=2.9, wander=0.019, morph=0.42),
            "bursting": Regime(share=2.7, memory_s=0.11, speed=1.3, wander=0.33, morph=1.0),
        },
        min_length=1,
        max_length=8,
    )
    regime_s: Positive = 0.81
    """How long an athlete keeps to one."""
    pace_s: Positive = 0.4
    """Over which an athlete's pace is taken."""
    pace_weight: Weight = 10.0
    """The evidence, in a second, against a regime whose pace is out by a factor of e."""
    vertical_share: Positive = 0.14
    """Of a regime's speed and wander."""
    top_share: Positive = 0.75
    """Of a regime's morph."""
    morph_memory_s: Positive = 0.18
    morph_speed: Positive = 2.3
    length_s: Positive = 0.67
    """Over which an athlete's length is averaged."""

    noise_x: Positive = 0.0065
    noise_y: Positive = 0.0049
    noise_width: Positive = 0.016
    weak_noise: Weight = 17.0
    """A detection that scores 0 would be this much noisier again than one that scores 1."""
    noise_s: Positive = 0.29
    """How soon a noisier detector is found out."""
    even_agreement: Share = 0.068
    """The mean product of the signs of successive misses, where the noise is right."""

    base_evidence: Weight = 4.8
    motion_weight: Weight = 0.28
    overlap_weight: Weight = 6.0
    distance_weight: Weight = 1.1
    """Of the centres' distance, within the cIoU."""
    score_weight: Weight = 4.9
    score_change_weight: Weight = 5.3
    """Scores fall slowly as someone is hidden, so they tell the one in front from the one behind."""
    score_s: Positive = 0.16
    unseen_weight: Weight = 0.27
    likeness_weight: Weight = 20.0
    even_likeness: Share = 0.75
    look_s: Positive = 1.0

    least_score: Share = 0.1
    strong_score: Share = 0.43
    weak_evidence: Weight = 4.2
    """What a weaker detection needs."""
    birth_score: Share = 0.6
    birth_overlap: Share = 0.89
    """A detection with more than this IoU with a tracked one starts no track."""
    proof_s: Positive = 0.031
    """How long a new track must be seen, with a perfect score, before it is reported."""
    coast_s: Weight = 0.049
    """How long an unseen athlete is still reported."""
    coast_score: Share = 0.28
    """If their score was at least this."""
    forget_s: Positive = 1.4

    linking: Linking = Linking()

    @model_validator(mode="after")
    def _successors_exist(self) -> "TeamSettings":
        for name, regime in self.regimes.items():
            if unknown := set(regime.then or ()) - set(self.regimes):
                raise ValueError(f"{name} is to be followed by {min(unknown)!r}, which is no regime")
        return self

    def successors(self) -> Floats:
        """As `kalman.mix_bank` takes them."""
        shares = np.array([regime.share for regime in self.regimes.values()])
        shares = shares * [[self._may_follow(a, b) for b in self.regimes] for a in self.regimes]
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def in_reverse(self) -> "TeamSettings":
        """For a recording that is played backwards."""
        regimes = {
            name: regime.model_copy(update={"then": [a for a in self.regimes if self._may_follow(a, name)]})
            for name, regime in self.regimes.items()
        }
        return self.model_copy(update={"regimes": regimes})

    def _may_follow(self, before: str, after: str) -> bool:
        then = self.regimes[before].then
        return then is None or after in (before, *then)

    def motion_models(self) -> Floats:
        """As `kalman.predict_bank` takes them."""
        models = np.empty((len(self.regimes), 4, 3))
        for model, regime in zip(models, self.regimes.values(), strict=True):
            model[X] = regime.memory_s, regime.speed, regime.wander
            model[BOTTOM] = model[TOP] = model[X] * (1, self.vertical_share, self.vertical_share)
            model[TOP, 2] = np.hypot(model[TOP, 2], self.top_share * regime.morph)
            model[WIDTH] = self.morph_memory_s, self.morph_speed * regime.morph, regime.morph
        return models


def record(settings: Table) -> Records:
    """The numbers among some settings, as one record."""
    values = {name: value for name, value in settings if isinstance(value, int | float)}
    return np.array([tuple(values.values())], _fields(tuple(values)))


@cache
def _fields(names: tuple[str, ...]) -> np.dtype[Any]:
    """Numba knows a type that it has met at once, but compares an equal one field by field on every call."""
    return np.dtype([(name, float) for name in names])
