"""Labelled pictures for training: reading, checking, splitting, augmenting and making them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skytrail_export.datasets.sources import open_dataset as open_dataset
    from skytrail_export.datasets.splits import folds as folds
    from skytrail_export.datasets.splits import ready_to_train as ready_to_train
    from skytrail_export.datasets.splits import split as split
else:
    # Imported on first use, so that `skytrail --help` answers at once.
    _HOMES = {"open_dataset": "sources", "folds": "splits", "ready_to_train": "splits", "split": "splits"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
