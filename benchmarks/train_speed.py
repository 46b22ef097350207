"""Training speed against Ultralytics' trainer: YOLOv8n on the same simulated windows, at the same batch.

    python benchmarks/train_speed.py --count 400 --epochs 4

Each runs in a process of its own. An epoch's time includes its validation; the first is left out.
"""

import argparse
import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import numpy as np

from skytrail.detect.resolve import default_model
from skytrail_export.datasets.simulated import simulate
from skytrail_export.training.job import Job, Lesson
from skytrail_export.training.options import DEFAULT_BATCH, DEFAULT_SIDE_PX, Recipe
from skytrail_export.training.patches import usable_cores
from skytrail_export.weights import import_ultralytics


def ours(job, lesson, ends_s):
    fit = lesson.fit(job.hyper)
    for _ in fit.epochs():
        lesson.glance(fit.averaged)
        ends_s.append(time.monotonic())
    return fit.averaged


def theirs(job, _, ends_s):
    ultralytics, folder = import_ultralytics(), job.recipe.data.parent
    # It would otherwise download a font.
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copyfile(font, ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")
    yolo = ultralytics.YOLO(shutil.copy(default_model((".pt",)), folder))
    yolo.add_callback("on_fit_epoch_end", lambda _: ends_s.append(time.monotonic()))
    same = {
        "epochs": job.recipe.epochs,
        "imgsz": DEFAULT_SIDE_PX,
        "batch": DEFAULT_BATCH,
        "device": job.device,
    }
    # It has no mixed precision on the CPU, and checks its default, float16, with a model that it downloads.
    amp = "bf16" if job.device.type == "cuda" else False
    yolo.train(data=job.recipe.data, project=folder / "runs", plots=False, cache="ram", amp=amp, **same)
    return yolo.model.to(job.device).eval()


def measure(recipe, trainer):
    job, ends_s = Job(recipe), []
    lesson = Lesson(job, job.dataset, DEFAULT_SIDE_PX)
    network = trainer(job, lesson, ends_s)
    rate = len(lesson.patches) / np.median(np.diff(ends_s[: recipe.epochs]))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    accuracy = lesson.scores(network)["test"]["map50_95"]
    return f"{rate:.0f} windows a second, {peak_gb:.1f} GB, test mAP50-95 {accuracy:.3f}"


def main():
    command = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_argument("--count", type=int, default=400)
    command.add_argument("--epochs", type=int, default=4)
    options = command.parse_args()
    with TemporaryDirectory() as folder:
        data = simulate(Path(folder), options.count, size=DEFAULT_SIDE_PX, workers=usable_cores())
        for name, trainer in (("Skytrail", ours), ("Ultralytics", theirs)):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures = process.submit(measure, Recipe(data, options.epochs), trainer).result()
            print(f"{name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
