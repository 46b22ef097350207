"""Sharing out a dataset so that nothing held out has a near-copy in training."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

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
    parts = _shared_out(dataset, shares, seed)
    return _flips_in_training(dataset, (each._replace(split=SPLITS[part]) for each, part in parts))


def folds(dataset: Dataset, k: int, seed: int = 0) -> list[Dataset]:
    """Each picture is `val` in one of them and `train` in the others. A test split stays out of all."""
    if k < 2:
        raise SkytrailError(f"cross-validation needs at least 2 folds, not {k}")
    if leak := _leak_into_test(dataset):
        raise SkytrailError(f"{leak}; first split it afresh with `skytrail dataset split --test`")
    parts = _shared_out(_without_test(dataset), [1 / k] * k, seed)
    return [
        _flips_in_training(
            dataset, (each._replace(split="val" if part == fold else "train") for each, part in parts)
        )
        for fold in range(k)
    ]


def ready_to_train(dataset: Dataset, seed: int = 0) -> Dataset:
    """With its own split if that is whole and sound, or else a new one.

    A sound test split stays as it is, since its owner will go on scoring models on it.
    """
    if is_sound(dataset):
        return dataset
    test, rest = dataset.part("test"), _without_test(dataset)
    if test and rest.samples and not _leak_into_test(dataset):
        return dataset.holding((*split(rest, seed=seed).samples, *test))
    return split(dataset, test=min(len(test) / max(len(dataset.samples), 1), 0.2), seed=seed)


def with_videos(dataset: Dataset) -> Dataset:
    """Loose pictures take their group's name, as they do when split, and the split stays."""
    if all(sample.video for sample in dataset.samples):
        return dataset
    splits = (sample.split for sample in dataset.samples)
    return dataset.holding(
        _named(dataset.samples, list(zip(Kinship(dataset).groups(2), splits, strict=True)))
    )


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
    return problems + [problem for _, problem in _leaks(dataset)]


def _leaks(dataset: Dataset) -> Iterator[tuple[set[str | None], Problem]]:
    """Each with the two splits that it joins."""
    if len({sample.split for sample in dataset.samples}) > 1:
        for a, b, tie in Kinship(dataset).leaks():
            text = f"a leak: in {b.split}, it {tie} {a.image} in {a.split}"
            yield {a.split, b.split}, Problem(str(b.image), text, is_error=True)


def _leak_into_test(dataset: Dataset) -> Problem | None:
    if not dataset.part("test"):
        return None
    placed = dataset.holding(each._replace(split=each.split or "train") for each in dataset.samples)
    return next((problem for splits, problem in _leaks(placed) if "test" in splits), None)


def _without_test(dataset: Dataset) -> Dataset:
    return dataset.holding(each for each in dataset.samples if each.split != "test")


def _flips_in_training(dataset: Dataset, samples: Iterable[Sample]) -> Dataset:
    """Nobody skis upside down, so a score on such pictures would mislead."""
    return dataset.holding(each for each in samples if each.split == "train" or not each.is_flip)


def _named(samples: Sequence[Sample], groups: Sequence[Hashable]) -> list[Sample]:
    """Each loose picture is given a video, called after the first loose picture of its group."""
    firsts: dict[Hashable, str] = {}
    for group, sample in zip(groups, samples, strict=True):
        if not sample.video:
            firsts.setdefault(group, plain_name(original_stem(sample.image.stem)))
    taken = sorted({sample.video for sample in samples if sample.video})
    names = dict(zip(firsts, distinct([*taken, *firsts.values()])[len(taken) :], strict=True))
    return [
        sample if sample.video else sample._replace(video=names[group])
        for group, sample in zip(groups, samples, strict=True)
    ]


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
    named = _named(samples, groups.tolist())
    return [(sample, parts[group]) for group, sample in zip(groups.tolist(), named, strict=True)]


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
