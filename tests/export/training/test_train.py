import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from skytrail.detect.gates import load_gate_detector
from skytrail.detect.load import load_detector
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.geometry.window import Window, cut
from skytrail_export.training.hyper import Hyper, write_hyper
from skytrail_export.training.job import Job, Lesson
from skytrail_export.training.network import save_weights
from skytrail_export.training.run import train
from tests.export.training.toy import QUICK, picture, recipe, write_dataset

pytestmark = pytest.mark.filterwarnings("ignore")


def listing(folder):
    return sorted(path for path in folder.rglob("*"))


def test_a_killed_training_resumes_and_its_model_finds_athletes_and_gates(data, run_skytrail, tmp_path):
    (home := tmp_path / "home").mkdir()
    (hyper := tmp_path / "hyper.toml").write_text("lr0 = 0.01\n")
    out, before = tmp_path / "mon modèle", listing(data)
    arguments = ["train", data, "--out", out, "--epochs", "80", "--hyper", hyper, *QUICK]
    place = {"cwd": home, "env": os.environ | {"HOME": str(home), "XDG_CONFIG_HOME": str(home)}}
    command = [Path(sys.executable).with_name("skytrail"), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **place) as first:
        next(line for line in first.stdout if (out / "progress.pt").exists())
        first.kill()
    assert not (out / "model.onnx").exists()
    with pytest.raises(SkytrailError, match="unfinished training that differs in epochs;"):
        train(recipe(data, 7, hyper=hyper), out, None, overwrite=False)

    result = run_skytrail(*arguments, **place)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Resuming after epoch" in result.stdout
    assert "epoch 1/" not in result.stdout
    assert sorted(path.name for path in out.iterdir()) == ["model.onnx", "summary.json", "weights.pt"]
    assert (listing(home), listing(data)) == ([], before)
    summary = json.loads((out / "summary.json").read_text())
    assert len(summary["epochs"]) == 80
    assert summary["test"]["map50"] > 0.7
    assert (out / "model.onnx").stat().st_size < 2_000_000
    assert str(tmp_path.parent).encode() not in (out / "weights.pt").read_bytes()

    image, labels = picture(np.random.default_rng(1))
    for load, (_, x, y, w, h) in zip((load_detector, load_gate_detector), labels, strict=True):
        zoom = 28 / h
        boxes, _ = load(out / "model.onnx").detect(cut(image, Window(x, y, 64 / zoom, 64 / zoom), (64, 64)))
        assert Box(*boxes[0, :2], *(boxes[0, 2:] - boxes[0, :2])).iou(Box.around(32, 32, w * zoom, 28)) > 0.6
    with pytest.raises(SkytrailError, match="already exists"):
        train(recipe(data), out, None, overwrite=False)


def test_resuming_gives_the_weights_of_an_unbroken_training(data):
    job = Job(recipe(data, 2))
    lesson = Lesson(job, job.dataset, 64)
    unbroken, broken, resumed = (lesson.fit(job.hyper) for _ in range(3))
    list(unbroken.epochs())
    next(broken.epochs())
    resumed.restore(broken.state())
    assert len(list(resumed.epochs())) == 1
    torch.testing.assert_close(resumed.averaged.state_dict(), unbroken.averaged.state_dict(), rtol=0, atol=0)


def test_trained_weights_keep_their_statistics_and_first_layers(data, tmp_path):
    def changed(recipe):
        job = Job(recipe)
        fit = Lesson(job, job.dataset, 64).fit(job.hyper)
        list(fit.epochs())
        save_weights(fit.averaged, 64, tmp_path / "weights.pt")
        before, after = job.network.state_dict(), fit.averaged.state_dict()
        return {name for name in before if not torch.allclose(before[name], after[name], atol=1e-7)}

    held = {"model.0.conv.weight", "model.0.bn.running_var", "model.6.cv1.bn.running_mean"}
    assert held <= changed(recipe(data))
    again = changed(recipe(data, weights=tmp_path / "weights.pt", scratch=None))
    assert "model.6.cv1.conv.weight" in again
    assert held.isdisjoint(again)


def test_folds_are_scored_apart_and_the_model_trains_on_them_all(data, tmp_path, capsys):
    train(recipe(data), tmp_path, 3, overwrite=False)
    summary, said = json.loads((tmp_path / "summary.json").read_text()), capsys.readouterr().out
    assert said.count("from 10 pictures, 5 pictures to validate on") == 3
    assert "from 15 pictures, 0 pictures" in said
    assert "val" not in summary
    by_fold = [fold["success"] for fold in summary["folds"]]
    assert len(by_fold) == 3
    assert summary["cross_validation"]["mean"]["success"] == pytest.approx(np.mean(by_fold))
    assert load_detector(tmp_path / "model.onnx").input_size == (64, 64)


def test_a_diverged_training_names_the_cause_and_writes_no_model(data, tmp_path):
    (hyper := tmp_path / "hyper.toml").write_text("lr0 = 1e25\n")
    with pytest.raises(SkytrailError, match=r"diverged in epoch \d, with lr0 = 1e\+25"):
        train(recipe(data, 3, hyper=hyper), tmp_path / "out", None, overwrite=False)
    assert listing(tmp_path / "out") == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size_px": 100}, "multiple of 32"),
        ({"device": "gpu"}, "takes cpu, cuda"),
        ({"device": "cuda:99"}, "there is no cuda:99"),
        ({"classes": "racer"}, "the dataset has no class 'racer'"),
        ({"weights": Path("best.pt")}, "not both"),
        ({"weights": Path("best.pt"), "scratch": None}, "best.pt does not exist"),
    ],
)
def test_bad_options_are_refused_before_anything_is_replaced(data, tmp_path, changes, cause):
    (tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(SkytrailError, match=cause):
        train(recipe(data, **changes), tmp_path, None, overwrite=True)
    assert (tmp_path / "model.onnx").read_text() == "earlier"


def test_the_weights_that_it_starts_from_are_never_replaced(data, tmp_path):
    save_weights(Job(recipe(data)).network, 64, start := tmp_path / "weights.pt")
    before = start.read_bytes()
    with pytest.raises(SkytrailError, match=r"weights\.pt would be replaced"):
        train(recipe(data, weights=start, scratch=None), tmp_path, None, overwrite=True)
    assert start.read_bytes() == before


@pytest.mark.parametrize(("option", "size_px"), [(None, 96), (64, 64)])
def test_a_tuned_size_holds_unless_another_is_asked_for(data, tmp_path, option, size_px):
    write_hyper(tmp_path / "hyper.toml", Hyper(size=96))
    assert Job(recipe(data, hyper=tmp_path / "hyper.toml", size_px=option)).hyper.size == size_px


def test_a_split_with_nothing_to_learn_is_refused_by_cause(tmp_path):
    data = write_dataset(tmp_path / "data")
    for path in (data / "labels/val").iterdir():
        path.write_text("0 0.5 0.5 0.1 0.1\n1 0.2 0.5 0.01 0.03\n")
    with pytest.raises(SkytrailError, match="no 'skier' of 6 px or more is labelled in the val split"):
        train(recipe(data), tmp_path / "out", None, overwrite=False)
    shutil.rmtree(data / "labels")
    with pytest.raises(SkytrailError, match="labels"):
        train(recipe(data), tmp_path / "out", None, overwrite=False)
    assert not (tmp_path / "out").exists()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_replayed_steps_on_a_gpu_learn_as_plain_ones_on_the_cpu_do(data):
    losses = {}
    for device in ("cpu", "cuda"):
        job = Job(recipe(data, 30, device=device))
        losses[device] = list(
            Lesson(job, job.dataset, 64).fit(job.hyper.model_copy(update={"lr0": 0.01})).epochs()
        )
    assert np.mean(losses["cuda"][-10:]) == pytest.approx(np.mean(losses["cpu"][-10:]), rel=0.25)
    assert np.mean(losses["cuda"][-10:]) < 0.7 * max(losses["cuda"])
