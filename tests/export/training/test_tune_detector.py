import csv
import json
import shutil

import optuna
import pytest
import torch

from skytrail.detect.load import load_detector
from skytrail_export.training import space
from skytrail_export.training.cli_tune import Objective
from skytrail_export.training.hyper import Hyper, read_hyper
from skytrail_export.training.job import Job, Lesson
from skytrail_export.training.tune import Trials, tune
from skytrail_export.tuning.options import Search
from tests.export.training.toy import QUICK, recipe, write_dataset

pytestmark = pytest.mark.filterwarnings("ignore")

PAPER = """lr0 lrf weight_decay momentum warmup_momentum warmup_epochs warmup_bias_lr cls box obj cls_pw
iou_t obj_pw fl_gamma anchor_t hsv_s hsv_h hsv_v translate degrees scale perspective shear
fliplr flipud mixup mosaic copy_paste"""
SEARCHED = space.parameters(Hyper(), with_size=False)


def trials_in(out):
    [summary] = optuna.get_all_study_summaries(storage := f"sqlite:///{out}/study.db")
    return optuna.load_study(study_name=summary.study_name, storage=storage).trials


def test_each_of_the_papers_28_is_searched_or_named_as_having_no_counterpart():
    assert len(set(PAPER.split())) == 28
    mapped = {
        space.RENAMED.get(name, name) for name in PAPER.split() if name not in space.WITHOUT_COUNTERPART
    }
    assert mapped | {"dfl"} == set(SEARCHED) == set(Hyper.model_fields) - {"version", "size"}
    for end in ("low", "high"):
        Hyper(**{name: getattr(one.distribution, end) for name, one in SEARCHED.items()})


@pytest.fixture(scope="module")
def weights_after(tmp_path_factory):
    """What a trial with these values trains, in three steps."""
    folder = tmp_path_factory.mktemp("trials")
    job = Job(recipe(write_dataset(folder / "data", (("train", 6), ("val", 1))), batch=6))
    trials = Trials(job, job.dataset, Objective.MAP, folder)

    def run(**changes):
        torch.set_num_threads(1)
        study = optuna.create_study()
        study.enqueue_trial({name: one.initial for name, one in trials.problem.parameters.items()} | changes)
        trial = study.ask({name: one.distribution for name, one in SEARCHED.items()})
        return torch.cat([weights.flatten() for weights in trials.train(trial).parameters()])

    return run, run()


def test_the_same_values_train_the_same_weights(weights_after):
    run, initial = weights_after
    assert torch.equal(run(), initial)


@pytest.mark.parametrize("name", SEARCHED)
def test_each_searched_value_changes_what_is_learnt(weights_after, name):
    (run, initial), (value, searched, _) = weights_after, SEARCHED[name]
    assert not torch.equal(
        run(**{name: max(searched.low, searched.high, key=lambda end: abs(end - value))}), initial
    )


def test_the_command_gives_weights_model_table_and_plots_for_three_objectives(data, run_skytrail, tmp_path):
    result = run_skytrail(
        "tune",
        "detector",
        data,
        "--out",
        tmp_path,
        "--budget",
        3,
        "--epochs",
        1,
        "--objective",
        "pareto",
        *QUICK,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "obj_pw is not searched" in result.stdout
    assert all((tmp_path / name).stat().st_size for name in ("weights.pt", "convergence.png", "pareto.png"))
    summary, trials = json.loads((tmp_path / "summary.json").read_text()), trials_in(tmp_path)
    tuned = dict(trials[summary["tuned"]["trial"]].params)
    assert load_detector(tmp_path / "model.onnx").input_size == (tuned["size"],) * 2
    assert read_hyper(tmp_path / "hyper.toml") == Hyper(**tuned)
    assert set(summary["initial"]) == {"trial", "val", "test"}
    assert all(len(trial.values) == 3 and trial.values[2] > 0 for trial in trials)
    with (tmp_path / "values.csv").open() as file:
        assert set(SEARCHED) < {row[0] for row in csv.reader(file)}


def test_a_study_outlives_a_diverged_trial_goes_on_later_and_makes_lost_weights_again(
    data, tmp_path, monkeypatch, capsys
):
    fit = Lesson.fit
    with monkeypatch.context() as patch:
        patch.setattr(
            Lesson,
            "fit",
            lambda self, hyper: fit(self, hyper if hyper.box == Hyper().box else Hyper(lr0=1e25)),
        )
        tune(recipe(data, 2), Objective.SUCCESS, Search(tmp_path, 2))
    first, second = trials_in(tmp_path)
    assert (first.state.name, list(first.intermediate_values), second.state.name) == ("COMPLETE", [1], "FAIL")
    assert "diverged in epoch" in capsys.readouterr().out

    model = (tmp_path / "model.onnx").read_bytes()
    shutil.rmtree(tmp_path / "front")
    tune(recipe(data, 2), Objective.SUCCESS, Search(tmp_path, 2))
    assert "Training trial 0 again" in capsys.readouterr().out
    assert (tmp_path / "model.onnx").read_bytes() == model
