"""A study's convergence and Pareto plots."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial, TrialState

from skytrail.arrays import Floats
from skytrail_export.tuning.problem import Goal


def convergence(trials: Sequence[FrozenTrial], initial: FrozenTrial | None, goals: Sequence[Goal]) -> Figure:
    figure = Figure(figsize=(7.2, 1.6 + 2.4 * len(goals)), dpi=150, layout="constrained")
    counts, values = np.arange(1, len(trials) + 1), _values(trials, goals)
    for at, (goal, axes) in enumerate(
        zip(goals, figure.subplots(len(goals), squeeze=False).flat, strict=True)
    ):
        best = (np.fmax if goal.maximise else np.fmin).accumulate(values[:, at])
        axes.plot(counts, values[:, at], ".", color="0.55", label="Trial")
        axes.step(counts, best, where="post", linewidth=2, label="Best so far")
        if initial:
            axes.axhline(initial.values[at], color="C1", linestyle="--", label="Initial values")
        for state, style, label in ((TrialState.PRUNED, "k|", "Pruned"), (TrialState.FAIL, "rx", "Diverged")):
            if ended := [count for count, trial in enumerate(trials, 1) if trial.state == state]:
                axes.plot(
                    ended, [0.03] * len(ended), style, transform=axes.get_xaxis_transform(), label=label
                )
        axes.set(xlabel="Trials", ylabel=_label(goal))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    return _with_legend(figure)


def pareto(
    trials: Sequence[FrozenTrial],
    front: Sequence[FrozenTrial],
    best: FrozenTrial,
    initial: FrozenTrial | None,
    goals: Sequence[Goal],
) -> Figure:
    pairs = list(combinations(range(len(goals)), 2))
    figure = Figure(figsize=(1.6 + 3.6 * len(pairs), 4.2), dpi=150, layout="constrained")
    groups = [
        ("Trial", trials, ".", "0.55", 5),
        ("Pareto front", front, "o", "C0", 6),
        ("Initial values", [initial] if initial else [], "D", "C1", 7),
        ("Chosen", [best], "*", "C3", 13),
    ]
    for (x, y), axes in zip(pairs, figure.subplots(1, len(pairs), squeeze=False).flat, strict=True):
        for label, members, marker, colour, size in groups:
            values = _values(members, goals)
            axes.plot(values[:, x], values[:, y], marker, color=colour, markersize=size, label=label)
        axes.set(xlabel=_label(goals[x]), ylabel=_label(goals[y]))
        axes.grid(alpha=0.3)
    return _with_legend(figure)


def _values(trials: Sequence[FrozenTrial], goals: Sequence[Goal]) -> Floats:
    rows = [trial.values if trial.state == TrialState.COMPLETE else [np.nan] * len(goals) for trial in trials]
    return np.array(rows).reshape(-1, len(goals))


def _label(goal: Goal) -> str:
    return f"{goal.name} ({'higher' if goal.maximise else 'lower'} is better)"


def _with_legend(figure: Figure) -> Figure:
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=5,
        frameon=False,
        fontsize=9,
    )
    return figure
