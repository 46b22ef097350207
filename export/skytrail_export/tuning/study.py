"""Running a study for a `tune` command: starting or resuming it in a folder, and handing over its results."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import distribution_to_json
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from skytrail.errors import SkytrailError
from skytrail.results import whole_file
from skytrail_export.tuning.options import Sampler, Search
from skytrail_export.tuning.outcome import OUTCOME_FILES, Outcome, as_text, find_outcome, write_outcome
from skytrail_export.tuning.problem import Problem
from skytrail_export.tuning.sampler import ChoaEvolSampler
from skytrail_export.tuning.store import (
    DATABASE_FILE,
    LOCK_FILE,
    FileLocks,
    Store,
    local_store,
    server_url,
    shared_store,
    turn,
)
from skytrail_export.tuning.worker import Worker, counted

__all__ = ["Outcome", "run_study"]

_IDENTITY_FILE = "study.json"
_VERSION = 1


def run_study(problem: Problem, search: Search, results: Sequence[str] = ()) -> Outcome:
    """Work on the study until its budget is spent, and write its tables and plots.

    `results` names the caller's own files and folders in `search.out`, which belong to the study too.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    url = None if search.storage is None else server_url(search.storage)
    identity, out = _identity(problem, search), search.out
    # On a server, workers find each other by doing the same thing.
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
    name = f"{problem.name}-{digest}" if url else problem.name
    out.mkdir(parents=True, exist_ok=True)
    with (out / LOCK_FILE).open("ab") as lock_file:
        locks = FileLocks(lock_file)
        if url:
            with shared_store(url, name) as store:
                _claim(search, identity, results, locks)
                outcome = _work(problem, search, name, store)
        else:
            _claim(search, identity, results, locks)
            with local_store(out, locks) as store:
                outcome = _work(problem, search, name, store)
    write_outcome(outcome, problem, out)
    print(f"\n{as_text(outcome, problem)}\n", flush=True)
    return outcome


def _identity(problem: Problem, search: Search) -> dict[str, Any]:
    """All that must be the same for trials to be comparable. The budget and the seed need not be."""
    identity = {
        "version": _VERSION,
        "command": problem.name,
        "kind of storage": "sqlite" if search.storage is None else "postgresql",
        "sampler": search.sampler.value,
        "objective": problem.goals,
        "search space": {
            name: [each.initial, json.loads(distribution_to_json(each.distribution))]
            for name, each in problem.parameters.items()
        },
        **problem.conditions,
    }
    return dict(json.loads(json.dumps(identity)))


def _claim(search: Search, identity: dict[str, Any], results: Sequence[str], locks: FileLocks) -> None:
    """Make sure that the folder holds this study or none."""
    marker = search.out / _IDENTITY_FILE
    names = [*results, *OUTCOME_FILES, DATABASE_FILE, f"{DATABASE_FILE}-journal", _IDENTITY_FILE]
    with turn(locks):
        earlier = [search.out / name for name in names if (search.out / name).exists()]
        if earlier and not search.overwrite:
            if (
                problem := _difference(marker, identity)
                if marker in earlier
                else f"{earlier[0]} already exists"
            ):
                raise SkytrailError(f"{problem}; choose another --out, or pass --overwrite")
            return
        if not locks.are_trials_free():
            raise SkytrailError(f"another worker is running the study in {search.out}; leave out --overwrite")
        for path in earlier:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        with whole_file(marker) as path:
            path.write_text(json.dumps(identity, indent=2), encoding="utf-8")


def _difference(marker: Path, identity: dict[str, Any]) -> str | None:
    try:
        earlier = dict(json.loads(marker.read_bytes()))
    except (ValueError, TypeError):
        return f"{marker} is damaged"
    differing = [key for key in identity | earlier if identity.get(key) != earlier.get(key)]
    return f"the study in {marker.parent} differs in its {' and '.join(differing[:3])}" if differing else None


def _work(problem: Problem, search: Search, name: str, store: Store) -> Outcome:
    with turn(store.locks):
        study = optuna.create_study(
            storage=store.storage,
            study_name=name,
            directions=["maximize" if goal.maximise else "minimize" for goal in problem.goals],
            # Only the worst quarter: a pruned trial is charged in full, and tells the sampler less.
            pruner=optuna.pruners.PercentilePruner(75, n_startup_trials=6, n_warmup_steps=2),
            load_if_exists=True,
        )
        trials = study.get_trials(deepcopy=False)
    done = sum(trial.state.is_finished() for trial in counted(trials))
    print(f"Study {name} in {store.place}: {done} of {search.budget} trials are done", flush=True)
    Worker(study, problem, search.budget, store.locks, partial(_sampler, search)).work()
    return find_outcome(study)


def _sampler(search: Search, trials: int) -> BaseSampler:
    """For the trial after `trials`. With one seed, Optuna's would repeat themselves in every worker."""
    if search.sampler in (Sampler.TPE, Sampler.RANDOM):
        seed = int(np.random.default_rng([search.seed, trials]).integers(2**32))
        return TPESampler(seed=seed) if search.sampler is Sampler.TPE else RandomSampler(seed)
    return ChoaEvolSampler(search.budget, search.seed, form=search.sampler.value)
