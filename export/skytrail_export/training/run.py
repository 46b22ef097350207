"""What `skytrail train` does once its options are read."""

import pickle
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch

from skytrail.errors import SkytrailError
from skytrail.results import claim_folder
from skytrail_export.datasets import folds, ready_to_train
from skytrail_export.datasets.dataset import Dataset
from skytrail_export.training.fit import Fit
from skytrail_export.training.job import MODEL, SUMMARY, WEIGHTS, Job, Lesson, enough_memory, write_summary
from skytrail_export.training.network import save, save_weights
from skytrail_export.training.options import Recipe
from skytrail_export.training.score import Scores
from skytrail_export.tuning.problem import Diverged

PROGRESS = "progress.pt"
_RESULTS = SUMMARY, MODEL, WEIGHTS, PROGRESS
_VERSION = 1
_SAVE_AFTER_S = 1.0


class _Progress:
    """What a run has done, kept on disk until it has its results."""

    def __init__(self, out: Path, conditions: dict[str, Any], *, overwrite: bool) -> None:
        self.path, self._saved_s = out / PROGRESS, time.monotonic()
        self.report: dict[str, Any] = {
            "version": _VERSION,
            "conditions": conditions,
            "folds": [],
            "epochs": [],
        }
        self.fit_state: dict[str, Any] | None = None
        if overwrite or not self.path.exists():
            claim_folder(out, _RESULTS, overwrite=overwrite)
            return
        try:
            stored = torch.load(self.path, "cpu", weights_only=True)
            self.report, self.fit_state = stored["report"], stored["fit"]
        except (EOFError, KeyError, OSError, RuntimeError, pickle.PickleError) as error:
            raise SkytrailError(f"{self.path} is damaged; pass --overwrite to start again") from error
        if changed := [
            name for name, value in conditions.items() if self.report["conditions"].get(name) != value
        ]:
            raise SkytrailError(
                f"{out} holds an unfinished training that differs in {', '.join(changed)}; "
                "repeat its command to go on, choose another --out, or pass --overwrite"
            )

    def keep(self, fit: Fit | None) -> None:
        save({"report": self.report, "fit": fit and fit.state()}, self.path)
        self._saved_s = time.monotonic()

    def keep_if_due(self, fit: Fit) -> None:
        if time.monotonic() - self._saved_s > _SAVE_AFTER_S:
            self.keep(fit)


def train(recipe: Recipe, out: Path, fold_count: int | None, *, overwrite: bool) -> None:
    job = Job(recipe)
    job.check_apart(out, _RESULTS)
    divisions = folds(job.dataset, fold_count, seed=recipe.seed) if fold_count else []
    for number, division in enumerate(divisions, 1):
        job.check_athletes(division, f" of fold {number}")
    if divisions:
        whole = _without_val(job.dataset)
    else:
        job.check_athletes(whole := ready_to_train(job.dataset, seed=recipe.seed))
    progress = _Progress(out, job.conditions() | {"folds": fold_count}, overwrite=overwrite)
    report = progress.report
    for number, division in list(enumerate(divisions, 1))[len(report["folds"]) :]:
        _, scores = _learn(job, division, progress, f"Fold {number} of {fold_count}")
        report["folds"].append(scores["val"])
        report["epochs"], progress.fit_state = [], None
        progress.keep(None)
    network, scores = _learn(job, whole, progress, "All folds together" if divisions else "Training")
    summary = report | scores | ({"cross_validation": _spread(report["folds"])} if divisions else {})
    save_weights(network, job.hyper.size, out / WEIGHTS)
    job.export(out, job.hyper.size)
    write_summary(out, summary)
    progress.path.unlink(missing_ok=True)
    print(f"Wrote {out / MODEL}, which finds {', '.join(job.athlete_names)}, and {out / WEIGHTS}")


def _without_val(dataset: Dataset) -> Dataset:
    samples = (one if one.split == "test" else one._replace(split="train") for one in dataset.samples)
    return replace(dataset, samples=tuple(samples))


def _learn(
    job: Job, dataset: Dataset, progress: _Progress, title: str
) -> tuple[Any, dict[str, dict[str, float]]]:
    with enough_memory():
        lesson = Lesson(job, dataset, job.hyper.size)
        fit, epochs = lesson.fit(job.hyper), job.recipe.epochs
        print(
            f"{title}: {len(lesson.patches)} windows an epoch from {len(dataset.part('train'))} pictures, "
            f"{len(dataset.part('val'))} pictures to validate on, on {job.device}",
            flush=True,
        )
        if progress.fit_state:
            fit.restore(progress.fit_state)
            print(f"Resuming after epoch {fit.epoch}", flush=True)
        elif "val" in lesson.held_out and not job.recipe.scratch:
            print(f"  at the start: val mAP50-95 {lesson.glance(fit.averaged).map50_95:.3f}", flush=True)
        first, started_s = fit.epoch, time.monotonic()
        try:
            for loss in fit.epochs():
                scores = lesson.glance(fit.averaged) if "val" in lesson.held_out else None
                progress.report["epochs"].append({"loss": loss} | (scores._asdict() if scores else {}))
                progress.keep_if_due(fit)
                left_s = round((time.monotonic() - started_s) * (epochs - fit.epoch) / (fit.epoch - first))
                figures = f"loss {loss:.3f}" + (f", val mAP50-95 {scores.map50_95:.3f}" if scores else "")
                print(
                    f"  epoch {fit.epoch}/{epochs}: {figures}, {timedelta(seconds=left_s)} left", flush=True
                )
        except Diverged as error:
            raise SkytrailError(f"{error}; lower that in --hyper") from error
    final = lesson.scores(fit.averaged)
    for split, figures_by_name in final.items():
        print(f"On {split}: {Scores(**figures_by_name)}", flush=True)
    return fit.averaged, final


def _spread(by_fold: list[dict[str, float]]) -> dict[str, dict[str, float]]:
    mean, sd = (
        Scores(*(of([fold[name] for fold in by_fold]) for name in Scores._fields)) for of in (fmean, stdev)
    )
    print(f"Mean of {len(by_fold)} folds: {mean}\nStandard deviation: {sd}")
    return {"mean": mean._asdict(), "sd": sd._asdict()}
