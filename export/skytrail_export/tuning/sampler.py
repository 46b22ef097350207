"""The chimp optimisers as an Optuna sampler."""

import secrets
import zlib
from functools import cache
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from threadpoolctl import ThreadpoolController

from skytrail_export.tuning import published, screened
from skytrail_export.tuning.cube import Cube
from skytrail_export.tuning.history import read_history

FORMS = ("screened", "choa-evol", "choa")

_thread_pools = cache(ThreadpoolController)


class ChoaEvolSampler(BaseSampler):
    """Searches float, log, integer and categorical parameters, for one objective or several.

    `budget` is the number of trials that the whole study will have: the search narrows towards it, and
    stays narrow past it. `form` is our `screened` variant, or `choa-evol` or `choa` as published. Enqueue
    your defaults, and the search starts from them instead of the middle of each range.

    A proposal depends only on the seed, the trial's number and the study's trials. So a study resumes
    from its storage, and workers may share a seed.
    """

    def __init__(self, budget: int, seed: int | None = None, *, form: str = "screened") -> None:
        if budget < 1:
            raise ValueError(f"the budget must be at least 1 trial, not {budget}")
        if form not in FORMS:
            raise ValueError(f"there is no form {form!r}; choose one of {', '.join(FORMS)}")
        self._budget, self._form = budget, form
        self._seed = secrets.randbits(32) if seed is None else seed

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Every parameter so far, with its latest range, so that conditional ones are searched too."""
        space: dict[str, BaseDistribution] = {}
        for earlier in study.get_trials(deepcopy=False):
            space |= earlier.distributions
        return {name: space[name] for name in sorted(space) if not space[name].single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        cube, rng = Cube(search_space), np.random.default_rng([self._seed, trial.number])
        others = [other for other in study.get_trials(deepcopy=False) if other.number != trial.number]
        history = read_history(others, study.directions, cube)
        if self._form != "screened":
            return cube.params(published.propose(history, self._budget, rng, relocate=self._form != "choa"))
        # On matrices this small, BLAS threads only wait for each other, and for a core that training has.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return cube.params(screened.propose(history, cube, self._budget, rng))

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """For a parameter's first appearance."""
        cube = Cube({param_name: param_distribution})
        rng = np.random.default_rng([self._seed, trial.number, zlib.crc32(param_name.encode())])
        is_screened = self._form == "screened"
        point = screened.scatter(np.full(1, 0.5), cube, rng, 1, 0.25)[0] if is_screened else rng.random(1)
        return cube.params(point)[param_name]
