"""A search space as the unit cube, in which every parameter has one coordinate."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from skytrail.arrays import Floats


class _Numbers:
    """Each step gets a whole cell, the first and the last too."""

    def __init__(self, distribution: FloatDistribution | IntDistribution) -> None:
        self._of = distribution
        half_step = (distribution.step or 0) / 2
        self._start = self._warp(distribution.low - half_step)
        self._span = self._warp(distribution.high + half_step) - self._start
        self.cell = 0.0 if distribution.log else 2 * half_step / self._span

    def _warp(self, values: Any) -> Any:
        return np.log(values) if self._of.log else values

    def _values(self, coordinates: Any) -> Any:
        values, (low, step) = self._start + coordinates * self._span, (self._of.low, self._of.step)
        values = np.exp(values) if self._of.log else values
        return np.clip(low + np.round((values - low) / step) * step if step else values, low, self._of.high)

    def coordinates(self, values: Sequence[Any]) -> Any:
        numbers = np.array([value if isinstance(value, int | float) else math.nan for value in values], float)
        numbers[(numbers < self._of.low) | (numbers > self._of.high)] = math.nan
        return (self._warp(numbers) - self._start) / self._span

    def value(self, coordinate: float) -> Any:
        return (int if isinstance(self._of, IntDistribution) else float)(self._values(coordinate))

    def snap(self, coordinates: Floats) -> Any:
        return (
            (self._warp(self._values(coordinates)) - self._start) / self._span
            if self._of.step
            else coordinates
        )


class _Choices:
    def __init__(self, distribution: CategoricalDistribution) -> None:
        self._of = distribution
        self.count = len(distribution.choices)
        self.cell = 1 / self.count

    def index(self, coordinates: Any) -> Any:
        return np.minimum(coordinates * self.count, self.count - 1).astype(int)

    def coordinates(self, values: Sequence[Any]) -> Any:
        indices = [
            self._of.to_internal_repr(each) if each in self._of.choices else math.nan for each in values
        ]
        return (np.array(indices) + 0.5) * self.cell

    def value(self, coordinate: float) -> Any:
        return self._of.choices[self.index(coordinate)]

    def snap(self, coordinates: Floats) -> Any:
        return (self.index(coordinates) + 0.5) * self.cell


def _axis(distribution: BaseDistribution) -> _Numbers | _Choices:
    if isinstance(distribution, CategoricalDistribution):
        return _Choices(distribution)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return _Numbers(distribution)


def _place(trial: FrozenTrial, name: str) -> float:
    if (own := trial.distributions.get(name)) is None:
        return math.nan
    return 0.5 if own.single() else float(_axis(own).coordinates([trial.params[name]])[0])


def ranges(trials: Sequence[FrozenTrial]) -> tuple[dict[str, BaseDistribution], list[str]]:
    """The latest range of each parameter, and apart from those, the names whose range depends on the trial.

    A range that its user moved stays put for a while. One that depends on other values comes back, or is
    gone after one trial.
    """
    seen = defaultdict(list)
    for trial in trials:
        for name, distribution in trial.distributions.items():
            seen[name].append(distribution)
    latest, dependent = {}, []
    for name in sorted(seen):
        *earlier, (last, _) = ((each, len(list(run))) for each, run in groupby(seen[name]))
        if any(each == last or count == 1 for each, count in earlier) or len(dict(earlier)) < len(earlier):
            dependent.append(name)
        elif not last.single():
            latest[name] = last
    return latest, dependent


class Cube:
    """A `dependent` parameter's coordinate is its place in whatever range each trial gives it."""

    def __init__(self, space: Mapping[str, BaseDistribution], dependent: Sequence[str] = ()) -> None:
        space = {**space, **dict.fromkeys(dependent, FloatDistribution(0, 1))}
        self._axes = {name: _axis(distribution) for name, distribution in space.items()}
        self.names, self.size, self.dependent = list(space), len(space), dependent
        self.cells = np.array([axis.cell for axis in self._axes.values()])
        """The width of one step along each coordinate; 0 where there are no even steps."""
        self.is_choice = np.array([isinstance(axis, _Choices) for axis in self._axes.values()])

    def points(self, trials: Sequence[FrozenTrial]) -> Floats:
        """NaN stands for a parameter that is missing, or outside today's range."""
        params = [trial.params | {name: _place(trial, name) for name in self.dependent} for trial in trials]
        return np.column_stack(
            [axis.coordinates([each.get(name, ...) for each in params]) for name, axis in self._axes.items()]
        )

    def params(self, point: Floats) -> dict[str, Any]:
        return {name: axis.value(at) for (name, axis), at in zip(self._axes.items(), point, strict=True)}

    def snap(self, points: Floats) -> Floats:
        """The nearest points whose values are allowed."""
        return np.column_stack(
            [axis.snap(at) for axis, at in zip(self._axes.values(), points.T, strict=True)]
        )

    def features(self, points: Floats) -> Floats:
        """Coordinates for measuring distance, in which all of a parameter's choices lie equally far apart."""
        choices = [
            0.3 * np.eye(axis.count)[axis.index(at)]
            for axis, at in zip(self._axes.values(), points.T, strict=True)
            if isinstance(axis, _Choices)
        ]
        return np.hstack([points[:, ~self.is_choice], *choices])
