"""A cheap problem. Run as a program, it is one worker; given `hang`, it never finishes its second trial."""

import sys
import time
from itertools import count
from pathlib import Path

from optuna.distributions import FloatDistribution

from skytrail_export.tuning.options import Search
from skytrail_export.tuning.problem import Goal, Parameter, Problem
from skytrail_export.tuning.study import run_study

PARAMETERS = {
    "x": Parameter(0.5, FloatDistribution(0, 1), "across"),
    "y": Parameter(0.5, FloatDistribution(0, 1)),
}


def height(trial):
    return [1 - (trial.params["x"] - 0.8) ** 2 - (trial.params["y"] - 0.3) ** 2]


def problem(evaluate=height, **changes):
    given = {"parameters": PARAMETERS, "goals": [Goal("height")], "conditions": {"data": "abc"}} | changes
    return Problem("toy", evaluate=evaluate, **given)


if __name__ == "__main__":
    out, storage, manner = sys.argv[1:]
    calls = count(1)

    def evaluate(trial):
        if manner == "hang" and next(calls) == 2:
            print("hanging", flush=True)
            time.sleep(300)
        time.sleep(0.05)
        return height(trial)

    run_study(problem(evaluate), Search(Path(out), 16, storage=storage or None))
