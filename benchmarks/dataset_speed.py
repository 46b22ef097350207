"""Time `skytrail dataset check` and `import` beside Ultralytics and supervision, each as a whole process.

    python benchmarks/dataset_speed.py SHARED/data/detect/ski --supervision PYTHON

PYTHON is an interpreter that has supervision. The large sets are drawn once, into --work.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from skytrail_export.datasets import open_dataset
from skytrail_export.datasets.formats import coco

SKYTRAIL = [Path(sys.executable).with_name("skytrail"), "dataset"]
ULTRALYTICS_CHECK = """
import sys
from pathlib import Path
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset
data = check_det_dataset(sys.argv[1])
for split in filter(data.get, ("train", "val", "test")):
    YOLODataset(data[split], data=data, augment=False)
for cache in Path(sys.argv[1]).parent.glob("labels/*.cache"):
    cache.unlink()
"""
ULTRALYTICS_CONVERT = """
import sys
from ultralytics.data.converter import convert_coco
convert_coco(sys.argv[1] + "/annotations", sys.argv[2], cls91to80=False)
"""
SUPERVISION_CONVERT = """
import sys
import supervision as sv
source, out = sys.argv[1:]
dataset = sv.DetectionDataset.from_coco(source + "/images", source + "/annotations/instances_default.json")
dataset.as_yolo(out + "/images", out + "/labels", out + "/data.yaml")
"""


def as_coco(yolo, folder):
    if not folder.exists():
        dataset = open_dataset(yolo)
        (folder / "images").mkdir(parents=True)
        for sample in dataset.samples:
            shutil.copy(sample.image, folder / "images")
        coco.write(folder / "coco.zip", dataset.names, dataset.samples, "")
        zipfile.ZipFile(folder / "coco.zip").extractall(folder)
    return folder


def timed(name, command, out):
    shutil.rmtree(out, ignore_errors=True)
    start_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, cpu_s = time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime
    print(
        f"  {name:32} {seconds:6.2f} s {cpu_s:6.2f} s CPU {usage.ru_maxrss / 1024:5.0f} MB"
        + " FAILED" * bool(status)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path)
    parser.add_argument("--supervision", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/dataset_speed"))
    options = parser.parse_args()
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    work, out = options.work.absolute(), options.work.absolute() / "out"
    if not (work / "small").exists():
        shutil.copytree(options.small, work / "small", copy_function=shutil.copyfile)
    for name, count, more in (("frames", "1000", ["--whole"]), ("windows", "10000", [])):
        if not (work / name).exists():
            subprocess.run([*SKYTRAIL, "simulate", "--out", work / name, "--count", count, *more], check=True)
    for name in ("small", "frames", "windows"):
        yaml, source = work / name / "data.yaml", as_coco(work / name, work / f"{name}-coco")
        print(name, flush=True)
        timed("check", [*SKYTRAIL, "check", yaml], out)
        timed("Ultralytics' scan", [sys.executable, "-c", ULTRALYTICS_CHECK, yaml], out)
        timed("import from COCO", [*SKYTRAIL, "import", source, "--out", out], out)
        timed("Ultralytics' convert_coco", [sys.executable, "-c", ULTRALYTICS_CONVERT, source, out], out)
        if options.supervision:
            timed(
                "supervision, COCO to YOLO",
                [options.supervision, "-c", SUPERVISION_CONVERT, source, out],
                out,
            )


if __name__ == "__main__":
    main()
