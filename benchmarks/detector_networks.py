"""The small-target network against the plain one: accuracy on the test split, and time for a window.

    python benchmarks/detector_networks.py ../shared/data/detect/ski --seeds 10 --workers 15

Figures are means over the seeds, with standard errors.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from detector_data import division, mean_and_error, parser, side_by_side

from skytrail.detect.load import installed_engines
from skytrail_export.export import export_graph
from skytrail_export.training.job import Job, Lesson
from skytrail_export.training.network import save_weights
from skytrail_export.training.options import DEFAULT_BATCH, DEFAULT_SIDE_PX, Architecture, Recipe, Scratch
from skytrail_export.training.score import Scores
from skytrail_export.training.tune import latency_ms

SIZE = DEFAULT_SIDE_PX, DEFAULT_SIDE_PX


def job_of(options, seed, architecture):
    shape = {"scratch": options.scratch, "architecture": Architecture(architecture), "batch": options.batch}
    return Job(Recipe(options.data, options.epochs, seed=seed, **shape))


def train(options, seed, architecture):
    job = job_of(options, seed, architecture)
    lesson = Lesson(job, division(job.dataset, seed), DEFAULT_SIDE_PX)
    fit = lesson.fit(job.hyper)
    before = lesson.scores(fit.averaged)["test"]
    list(fit.epochs())
    return {"untrained": before, "trained": lesson.scores(fit.averaged)["test"]}


def cost(options, architecture):
    network = job_of(options, 0, architecture).network
    # The export would drop branches whose gains are still zero.
    for name, weights in network.named_parameters():
        if name.endswith(("bn.weight", "_gain")):
            weights.data[weights == 0] = 0.1
    with TemporaryDirectory() as folder:
        save_weights(network, DEFAULT_SIDE_PX, path := Path(folder, "weights.pt"))
        graph = export_graph(path, SIZE).graph
    times = (f"{latency_ms(graph, SIZE, name):.2f} ms on {name}" for name in installed_engines())
    return ", ".join([f"{len(graph) / 1e6:.1f} MB", *times])


def main():
    command = parser(__doc__, "detector_networks")
    command.add_argument("--epochs", type=int, default=50)
    command.add_argument("--batch", type=int, default=DEFAULT_BATCH)
    command.add_argument("--scratch", type=Scratch)
    options, names = command.parse_args(), [architecture.value for architecture in Architecture]
    done = side_by_side(options, train, [(seed, name) for seed in range(options.seeds) for name in names])
    seeds = [seed for seed in range(options.seeds) if all((seed, name) in done for name in names)]
    rows = {"untrained": [done[seed, names[0]]["untrained"] for seed in seeds]}
    rows |= {name: [done[seed, name]["trained"] for seed in seeds] for name in names}
    rows["difference"] = [
        {figure: second[figure] - first[figure] for figure in Scores._fields}
        for first, second in zip(*(rows[name] for name in names), strict=True)
    ]
    print(f"{len(seeds)} seeds", *Scores._fields, sep=" | ")
    for name, runs in rows.items() if seeds else ():
        print(name, *(mean_and_error([run[figure] for run in runs]) for figure in Scores._fields), sep=" | ")
    for name in names:
        print(f"{name}: {cost(options, name)}")


if __name__ == "__main__":
    main()
