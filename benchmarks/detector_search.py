"""Searches of the detector's hyper-parameters with equal budgets, scored on pictures that they never saw.

    python benchmarks/detector_search.py ../shared/data/detect/ski --seeds 5 --workers 15

Figures are means over the seeds, with standard errors. A gain is over the defaults, seed by seed.
"""

from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from detector_data import division, mean_and_error, parser, side_by_side

from skytrail_export.training.cli_tune import Objective
from skytrail_export.training.job import Job
from skytrail_export.training.options import DEFAULT_SIDE_PX, Recipe
from skytrail_export.training.tune import Trials
from skytrail_export.tuning.options import Sampler, Search
from skytrail_export.tuning.study import run_study

SAMPLERS = (Sampler.RANDOM.value, Sampler.TPE.value, Sampler.SCREENED.value)


def search(options, seed, sampler):
    job = Job(Recipe(options.data, options.epochs, size_px=options.size, seed=seed))
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        trials = Trials(job, division(job.dataset, seed), Objective.MAP, Path(folder, "front"))
        outcome = run_study(
            trials.problem, Search(Path(folder), options.budget, seed, Sampler(sampler)), results=[]
        )
        pruned = sum(trial.state.name == "PRUNED" for trial in outcome.trials)
        return trials.compared(outcome) | {"params": outcome.best.params, "pruned": pruned}


def main():
    command = parser(__doc__, "detector_search")
    command.add_argument("--budget", type=int, default=40)
    command.add_argument("--epochs", type=int, default=20)
    command.add_argument("--size", type=int, default=DEFAULT_SIDE_PX)
    options = command.parse_args()
    done = side_by_side(options, search, [(seed, name) for seed in range(options.seeds) for name in SAMPLERS])
    seeds = [seed for seed in range(options.seeds) if all((seed, name) in done for name in SAMPLERS)]
    rows = {"defaults": [done[seed, SAMPLERS[0]]["initial"] for seed in seeds]}
    rows |= {name: [done[seed, name]["tuned"] for seed in seeds] for name in SAMPLERS}
    print(f"{len(seeds)} seeds | val mAP50-95 | test mAP50-95 | gain | seeds that gain | test success")
    for name, runs in rows.items():
        gains = [
            run["test"]["map50_95"] - first["test"]["map50_95"]
            for run, first in zip(runs, rows["defaults"], strict=True)
        ]
        val, test, success = (
            mean_and_error([run[split][figure] for run in runs])
            for split, figure in (("val", "map50_95"), ("test", "map50_95"), ("test", "success"))
        )
        print(
            name, val, test, mean_and_error(gains, "+"), sum(gain > 0 for gain in gains), success, sep=" | "
        )


if __name__ == "__main__":
    main()
