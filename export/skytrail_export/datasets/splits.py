"""Sharing out a dataset so that nothing held out has a near-copy in training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail_export.datasets.dataset import SPLITS, Dataset, Sample, distinct, original_stem, plain_name
from skytrail_export.datasets.likeness import Kinship
from skytrail_export.datasets.reading import Problem

_MOST_TRIES, _GROUPS_IN_ALL_TRIES = 200, 100_000


class EmptySplit(SkytrailError):
    """There are too few videos to go round."""


def split(dataset: Dataset, val: float = 0.2, test: float = 0.0, seed: int = 0) -> Dataset:
    """Split afresh, into about these shares of the pictures and of each class."""
    if not (val > 0 and test >= 0 and val + test < 1):
        raise SkytrailError(
            f"--val {val:g} and --test {test:g} must leave pictures to validate on and to train on"
        )
    shares = [share for share in (1 - val - test, val, test) if share]
    return replace(
        dataset,
        samples=tuple(each._replace(split=SPLITS[part]) for each, part in _shared_out(dataset, shares, seed)),
    )


def folds(dataset: Dataset, k: int, seed: int = 0) -> list[Dataset]:
    """Each picture is `val` in one of them and `train` in the others. A test split stays out of all."""
    if k < 2:
        raise SkytrailError(f"cross-validation needs at least 2 folds, not {k}")
    rest = replace(dataset, samples=tuple(each for each in dataset.samples if each.split != "test"))
    parts = _shared_out(rest, [1 / k] * k, seed)
    return [
        replace(
            rest,
            samples=tuple(each._replace(split="val" if part == fold else "train") for each, part in parts),
        )
        for fold in range(k)
    ]


def ready_to_train(dataset: Dataset, seed: int = 0) -> Dataset:
    """With its own split if that is whole and sound, or else a new one."""
    if is_sound(dataset):
        return dataset
    return split(dataset, test=min(len(dataset.part("test")) / max(len(dataset.samples), 1), 0.2), seed=seed)


def is_sound(dataset: Dataset) -> bool:
    is_whole = (
        all(sample.split for sample in dataset.samples) and dataset.part("train") and dataset.part("val")
    )
    return bool(is_whole) and not split_problems(dataset)


def split_problems(dataset: Dataset) -> list[Problem]:
    problems = [
        Problem("", f"the {name} split has no boxes", is_error=name != "test")
        for name in SPLITS
        if (part := dataset.part(name)) and not any(sample.labels for sample in part)
    ]
    if len({sample.split for sample in dataset.samples}) > 1:
        for a, b, tie in Kinship(dataset).leaks():
            problems.append(
                Problem(str(b.image), f"a leak: in {b.split}, it {tie} {a.image} in {a.split}", is_error=True)
            )
    return problems


def _shared_out(dataset: Dataset, shares: Sequence[float], seed: int) -> list[tuple[Sample, int]]:
    """Each sample, with a video's name even if it was loose, and its part."""
    samples, count = dataset.samples, len(shares)
    leaders, groups = np.unique(np.array(Kinship(dataset).groups(count), int), return_inverse=True)
    columns = {name: column for column, name in enumerate(dataset.names, 1)}
    amounts = np.zeros((len(leaders), 1 + len(columns)))
    for group, sample in zip(groups.tolist(), samples, strict=True):
        amounts[group, 0] += 1
        for label in sample.labels:
            amounts[group, columns[label.name]] += 1
    if (labelled := int(amounts[:, 1:].any(axis=1).sum())) < count:
        raise EmptySplit(
            f"a split would be empty: {count} parts need as many videos with labels, and there "
            f"{'is' if labelled == 1 else 'are'} {labelled}; frames of one video are never parted"
        )
    parts = _best_parts(amounts, np.array(shares), seed)
    names = distinct(plain_name(samples[at].video or original_stem(samples[at].image.stem)) for at in leaders)
    return [
        (sample._replace(video=sample.video or names[group]), parts[group])
        for group, sample in zip(groups.tolist(), samples, strict=True)
    ]


def _best_parts(amounts: Floats, shares: Floats, seed: int) -> list[int]:
    """The best of many shuffles. `amounts` are each group's pictures, then its boxes by class."""
    rng, count = np.random.default_rng(seed), len(shares)
    labelled = np.flatnonzero(amounts[:, 1:].any(axis=1))
    amounts = amounts[:, amounts.any(axis=0)]
    amounts = amounts / amounts.sum(axis=0)

    def attempt() -> tuple[float, list[int]]:
        # Each part starts with a labelled group, so that none is empty.
        parts, starters = np.zeros(len(amounts), int), rng.choice(labelled, count, replace=False)
        parts[starters] = np.arange(count)
        order = rng.permutation(np.setdiff1d(np.arange(len(amounts)), starters))
        room, sizes = np.maximum(shares - amounts[starters, 0], 1e-9), amounts[order, 0]
        ends = np.cumsum(room / room.sum() * sizes.sum())
        parts[order] = np.searchsorted(ends[:-1], np.cumsum(sizes) - sizes / 2)
        misses = np.array([amounts[parts == part].sum(axis=0) - shares[part] for part in range(count)]) ** 2
        return 2 * misses[:, 0].sum() + misses[:, 1:].sum(axis=0).mean(), parts.tolist()

    return min(attempt() for _ in range(min(_GROUPS_IN_ALL_TRIES // len(amounts) + 1, _MOST_TRIES)))[1]
