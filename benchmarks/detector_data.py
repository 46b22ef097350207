"""What the detector's benchmarks share: pictures kept from every choice, and trainings side by side."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, stdev

import resumable

from skytrail_export.datasets import folds, split

FOLDS = 5


def parser(doc, name):
    options = resumable.parser(doc, name)
    options.add_argument("data", type=Path, help="a dataset's data.yaml, or its folder")
    options.add_argument("--seeds", type=int, default=FOLDS)
    options.add_argument("--workers", type=int, default=1, help="trainings side by side, on one core each")
    return options


def division(dataset, seed):
    """A dataset's own test split. Without one, five seeds in a row test on each picture once."""
    if dataset.part("test"):
        return dataset
    fold = folds(dataset, FOLDS, seed=seed // FOLDS)[seed % FOLDS]
    rest = split(replace(fold, samples=tuple(fold.part("train"))), val=0.25, seed=seed)
    return replace(rest, samples=(*rest.samples, *(one._replace(split="test") for one in fold.part("val"))))


def side_by_side(options, run, cases):
    """`run(options, *case)` for each case that has no kept result."""
    results, context = resumable.Results(options), get_context("spawn")
    cores = context.SimpleQueue()
    for core in sorted(os.sched_getaffinity(0))[: options.workers]:
        cores.put(core)
    with ProcessPoolExecutor(options.workers, context, _pin, (cores,)) as pool:
        parts = [pool.submit(results.all, partial(run, options), [case]) for case in cases]
        return {case: result for part in parts for case, result in part.result().items()}


def _pin(cores):
    import torch

    os.sched_setaffinity(0, [cores.get()])
    torch.set_num_threads(1)


def mean_and_error(values, sign=""):
    return f"{fmean(values):{sign}.3f} ± {stdev(values) / len(values) ** 0.5 if len(values) > 1 else 0:.3f}"
