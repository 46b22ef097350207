"""One worker's part in a study: taking trials until the budget is spent, and redoing abandoned ones."""

import math
import time
from collections.abc import Callable

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from skytrail_export.tuning.problem import Diverged, Problem
from skytrail_export.tuning.store import Locks, turn

INITIAL, FAILURE, _INTERRUPTIONS = "initial", "failure", "interruptions"
"""Trials' user attributes."""
_MOST_INTERRUPTIONS = 3
_LOOK_AGAIN_S = 0.5


def counted(trials: list[FrozenTrial]) -> list[FrozenTrial]:
    """Those that are charged to the budget: not the queued, nor the abandoned."""
    return [
        trial
        for trial in trials
        if trial.state != TrialState.WAITING
        and (trial.state != TrialState.FAIL or FAILURE in trial.user_attrs)
    ]


class Worker:
    def __init__(
        self,
        study: optuna.Study,
        problem: Problem,
        budget: int,
        locks: Locks,
        sampler_for: Callable[[int], BaseSampler],
    ) -> None:
        self._sampler_for = sampler_for
        self._study, self._problem, self._budget, self._locks = study, problem, budget, locks

    def work(self) -> None:
        """Return once every worker's trials are finished."""
        is_waiting = False
        while True:
            with turn(self._locks):
                self._queue_abandoned()
                trials = counted(self._study.get_trials(deepcopy=False))
                trial = self._ask(trials) if len(trials) < self._budget else None
            if trial:
                outcome = self._run(trial)
                print(f"{len(trials) + 1}/{self._budget}  trial {trial.number}: {outcome}", flush=True)
            elif all(each.state.is_finished() for each in trials):
                return
            else:
                if not is_waiting:
                    print("Waiting for the other workers' trials", flush=True)
                time.sleep(_LOOK_AGAIN_S)
            is_waiting = trial is None

    def _ask(self, trials: list[FrozenTrial]) -> optuna.Trial:
        parameters = self._problem.parameters
        if not trials and not self._study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            self._study.enqueue_trial(
                {name: each.initial for name, each in parameters.items()}, {INITIAL: True}
            )
        self._study.sampler = self._sampler_for(len(self._study.get_trials(deepcopy=False)))
        trial = self._study.ask({name: each.distribution for name, each in parameters.items()})
        self._locks.take(trial.number, wait=True)
        return trial

    def _run(self, trial: optuna.Trial) -> str:
        """Any other error ends the worker, and so leaves the trial abandoned."""
        values, state, goals = None, TrialState.COMPLETE, self._problem.goals
        try:
            values = [float(value) for value in self._problem.evaluate(trial)]
            outcome = ", ".join(f"{goal.name} {value:.4f}" for goal, value in zip(goals, values, strict=True))
            if not all(map(math.isfinite, values)):
                raise Diverged(outcome)
        except optuna.TrialPruned:
            state, outcome = TrialState.PRUNED, "pruned, as it was far behind"
        except Diverged as error:
            values, state, outcome = None, TrialState.FAIL, f"diverged ({error}); the search goes on"
            trial.set_user_attr(FAILURE, str(error))
        with turn(self._locks):
            self._study.tell(trial, values, state)
            self._locks.free(trial.number)
        return outcome

    def _queue_abandoned(self) -> None:
        for trial in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            if self._locks.take(trial.number, wait=False):
                self._redo(trial)
                self._locks.free(trial.number)

    def _redo(self, trial: FrozenTrial) -> None:
        """Values that keep killing workers, as by filling the memory, are given up."""
        interruptions, is_initial = trial.user_attrs.get(_INTERRUPTIONS, 0) + 1, INITIAL in trial.user_attrs
        if interruptions < _MOST_INTERRUPTIONS or is_initial:
            params = trial.system_attrs.get("fixed_params", trial.params)
            self._study.enqueue_trial(
                params, {_INTERRUPTIONS: interruptions} | ({INITIAL: True} if is_initial else {})
            )
            print(f"Trial {trial.number} was interrupted; its values are tried again", flush=True)
        else:
            optuna.Trial(self._study, trial._trial_id).set_user_attr(
                FAILURE, f"interrupted {interruptions} times"
            )
            print(
                f"Trial {trial.number} is given up: its values were interrupted {interruptions} times",
                flush=True,
            )
        self._study.tell(trial.number, state=TrialState.FAIL)
