"""A recipe, checked and made ready to train."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import torch

from skytrail.detect.classes import athlete_classes
from skytrail.detect.resolve import default_model, digest
from skytrail.errors import SkytrailError
from skytrail.results import whole_file
from skytrail_export.datasets import open_dataset
from skytrail_export.datasets.dataset import Dataset
from skytrail_export.export import export_graph
from skytrail_export.training.fit import Fit, choose_device
from skytrail_export.training.hyper import Hyper, read_hyper
from skytrail_export.training.network import starting_network
from skytrail_export.training.options import STRIDE_PX, Architecture, Recipe
from skytrail_export.training.patches import SHORTEST_PX, Cutter, subjects_in
from skytrail_export.training.score import Scores, score
from skytrail_export.training.small_target import graft

WEIGHTS, MODEL, SUMMARY = "weights.pt", "model.onnx", "summary.json"

_WINDOWS_TO_SCORE = 2000
_FEWEST_GLANCED = 64
_GLANCED_SHARE = 0.25
"""Of the windows that an epoch trains on."""


class Job:
    def __init__(self, recipe: Recipe) -> None:
        if recipe.weights and recipe.scratch:
            raise SkytrailError("give --weights or --scratch, not both")
        if recipe.size_px and recipe.size_px % STRIDE_PX:
            raise SkytrailError(f"--size takes a multiple of {STRIDE_PX}, not {recipe.size_px}")
        self.recipe, self.device = recipe, choose_device(recipe.device)
        self.dataset = open_dataset(recipe.data)
        self.hyper = read_hyper(
            recipe.hyper, for_windows=self.dataset.are_windows, from_scratch=bool(recipe.scratch)
        )
        if recipe.size_px:
            self.hyper = self.hyper.model_copy(update={"size": recipe.size_px})
        self.athletes = athlete_classes(
            self.dataset.names, recipe.class_names, of="dataset", option="--classes"
        )
        self._start = recipe.scratch or recipe.weights or default_model((".pt",))
        torch.manual_seed(recipe.seed)
        self.network = starting_network(self._start, self.dataset.names, self.athletes)
        if recipe.architecture is Architecture.SMALL_TARGET:
            graft(self.network)

    @property
    def athlete_names(self) -> list[str]:
        return [self.dataset.names[index] for index in self.athletes]

    def conditions(self) -> dict[str, Any]:
        """All that the result depends on, and nothing that differs between machines."""
        recipe, labels = self.recipe, hashlib.sha256(repr(self.dataset.names).encode())
        for sample in self.dataset.samples:
            labels.update(
                repr((sample._replace(image=Path(sample.image.name)), sample.image.stat().st_size)).encode()
            )
        return {
            "dataset": labels.hexdigest()[:32],
            "weights": digest(self._start.read_bytes())
            if isinstance(self._start, Path)
            else self._start.value,
            "arch": recipe.architecture.value,
            "classes": self.athlete_names,
            "hyper": self.hyper.model_dump(exclude={"size"}),
            "size": self.hyper.size,
            "epochs": recipe.epochs,
            "batch": recipe.batch,
            "seed": recipe.seed,
        }

    def check_athletes(self, dataset: Dataset, what: str = "") -> None:
        for split in ("train", "val"):
            names = {label.name for sample in dataset.part(split) for label in subjects_in(sample)}
            if names.isdisjoint(self.athlete_names):
                wanted = " or ".join(map(repr, self.athlete_names))
                raise SkytrailError(
                    f"{self.recipe.data}: no {wanted} of {SHORTEST_PX} px or more "
                    f"is labelled in the {split} split{what}"
                )

    def check_apart(self, out: Path, results: Sequence[str]) -> None:
        """Starting again deletes the results, and to go on after a kill would need them."""
        for given in filter(None, (self.recipe.weights, self.recipe.hyper)):
            if any(given.resolve().is_relative_to(out.resolve() / name) for name in results):
                raise SkytrailError(f"{given} would be replaced by the results; choose another --out")

    def export(self, folder: Path, size_px: int) -> None:
        graph = export_graph(folder / WEIGHTS, (size_px, size_px), self.athlete_names).graph
        with whole_file(folder / MODEL) as partial:
            partial.write_bytes(graph)


class Lesson:
    """A job's training on one division of its dataset, at one size."""

    def __init__(self, job: Job, dataset: Dataset, size_px: int) -> None:
        self._job, self._cutter = job, Cutter(dataset, size_px)
        self.held_out = [split for split in ("val", "test") if any(one.labels for one in dataset.part(split))]
        self.patches = self._cutter.patches(dataset.part("train"))
        self._exhibits = cache(lambda split, count: self._cutter.exhibits(dataset.part(split), count))

    def fit(self, hyper: Hyper) -> Fit:
        recipe, network = self._job.recipe, deepcopy(self._job.network).to(self._job.device)
        return Fit(
            network, self.patches, hyper, (recipe.batch, self._cutter.size_px), recipe.epochs, recipe.seed
        )

    def glance(self, network: Any) -> Scores:
        """A rough score on `val`, cheap enough for every epoch."""
        count = min(max(round(_GLANCED_SHARE * len(self.patches)), _FEWEST_GLANCED), _WINDOWS_TO_SCORE)
        return self.score(network, "val", count)

    def score(self, network: Any, split: str, count: int = _WINDOWS_TO_SCORE) -> Scores:
        return score(network, self._exhibits(split, count), self._job.athletes)

    def scores(self, network: Any) -> dict[str, dict[str, float]]:
        return {split: self.score(network, split)._asdict() for split in self.held_out}


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    with whole_file(folder / SUMMARY) as partial:
        partial.write_text(json.dumps(summary, indent=2) + "\n")


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise SkytrailError("the GPU is out of memory; lower --batch") from error
