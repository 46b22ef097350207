import csv
import json
import math
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from threading import Thread
from urllib.request import ProxyHandler, build_opener
from wsgiref.simple_server import make_server

import cv2
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

from skytrail.errors import SkytrailError
from skytrail_export.tuning.options import Sampler, Search
from skytrail_export.tuning.problem import Diverged, Goal, Parameter, report
from skytrail_export.tuning.study import run_study
from tests.export.tuning import toy


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_study_starts_from_the_initial_values_and_writes_its_results(tmp_path, capfd):
    outcome = run_study(toy.problem(), Search(out := tmp_path / "é 50%?", 16))
    assert (outcome.initial.number, outcome.initial.params) == (0, {"x": 0.5, "y": 0.5})
    assert outcome.best.params == pytest.approx({"x": 0.8, "y": 0.3}, abs=0.03)
    x, _, height = table(out / "values.csv")
    assert x == {"name": "x", "initial": "0.5", "tuned": str(outcome.best.params["x"]), "note": "across"}
    assert (float(height["initial"]), float(height["tuned"])) == (pytest.approx(0.87), outcome.best.value)
    assert [row["on_front"] for row in table(out / "trials.csv")].index("1") == outcome.best.number
    assert (out / "study.db").stat().st_size > 0
    assert cv2.imread(str(out / "convergence.png")).std() > 10
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("sampler", [Sampler.RANDOM, Sampler.TPE, Sampler.CHOA])
def test_a_larger_budget_goes_on_with_new_values(tmp_path, sampler):
    first = run_study(toy.problem(), Search(tmp_path, 3, sampler=sampler)).trials
    trials = run_study(toy.problem(), Search(tmp_path, 6, sampler=sampler)).trials
    assert trials[:3] == first
    assert len({trial.params["x"] for trial in trials}) == 6


def test_several_goals_give_a_front_and_an_even_compromise(tmp_path):
    def evaluate(trial):
        report(trial, 0, 0.0)
        return [trial.params["x"], trial.params["x"] ** 2 + trial.params["y"], 1.0]

    goals = [Goal("success"), Goal("latency_ms", maximise=False), Goal("precision")]
    outcome = run_study(toy.problem(evaluate, goals=goals), Search(tmp_path, 20))
    along = sorted(trial.params["x"] for trial in outcome.front)
    assert along[0] < outcome.best.params["x"] < along[-1]
    assert outcome.best.params["y"] < 0.3
    assert cv2.imread(str(tmp_path / "pareto.png")).std() > 10


def test_another_study_in_the_folder_is_kept_unless_overwritten(tmp_path):
    run_study(toy.problem(), Search(tmp_path, 2))
    (tmp_path / "weights").mkdir()
    (tmp_path / "notes.txt").touch()
    wider = toy.PARAMETERS | {"x": Parameter(0.5, FloatDistribution(0, 2))}
    for changes, cause in (({"parameters": wider}, "search space"), ({"conditions": {"data": "x"}}, "data")):
        with pytest.raises(SkytrailError, match=f"differs in its {cause}; choose another --out"):
            run_study(toy.problem(**changes), Search(tmp_path, 3))
    assert len(table(tmp_path / "trials.csv")) == 2
    assert (
        len(run_study(toy.problem(parameters=wider), Search(tmp_path, 1, overwrite=True), ["weights"]).trials)
        == 1
    )
    assert (tmp_path / "notes.txt").exists()
    assert not (tmp_path / "weights").exists()


def test_results_without_a_study_and_a_damaged_database_are_refused(tmp_path):
    (tmp_path / "best.pt").touch()
    with pytest.raises(SkytrailError, match=r"best\.pt already exists"):
        run_study(toy.problem(), Search(tmp_path, 1), ["best.pt"])
    run_study(toy.problem(), Search(tmp_path, 1))
    (tmp_path / "study.db").write_text("nonsense" * 100)
    with pytest.raises(SkytrailError, match=r"cannot use .*study\.db: file is not a database$"):
        run_study(toy.problem(), Search(tmp_path, 2))


def test_diverged_and_weak_trials_are_told_and_the_study_goes_on(tmp_path, capfd):
    def evaluate(trial):
        if trial.number == 0:
            raise Diverged("the loss is NaN")
        for step in range(4):
            report(trial, step, -5.0 if trial.number == 10 else 1.0)
        return {1: [math.nan], 2: [math.inf]}.get(trial.number) or toy.height(trial)

    outcome = run_study(toy.problem(evaluate), Search(tmp_path, 12))
    states = [row["state"] for row in table(tmp_path / "trials.csv")]
    assert states == 3 * ["fail"] + 7 * ["complete"] + ["pruned", "complete"]
    assert outcome.initial is None
    out, errors = capfd.readouterr()
    assert "trial 0: diverged (the loss is NaN); the search goes on" in out
    assert errors == ""


def test_a_study_without_any_result_says_why(tmp_path):
    with pytest.raises(SkytrailError, match="none of the 2 trials gave a result; the last: height nan"):
        run_study(toy.problem(lambda trial: [math.nan]), Search(tmp_path, 2))


def test_an_interrupted_trial_is_redone_until_it_proves_to_be_the_cause(tmp_path):
    seen = []

    def evaluate(trial):
        if trial.number in (1, 2, 3):
            seen.append(trial.params)
            raise MemoryError
        return toy.height(trial)

    for _ in range(3):
        with pytest.raises(MemoryError):
            run_study(toy.problem(evaluate), Search(tmp_path, 3))
    trials = run_study(toy.problem(evaluate), Search(tmp_path, 3)).trials
    assert seen == 3 * [trials[1].params]
    assert [trial.state.name for trial in trials] == ["COMPLETE", "FAIL", "COMPLETE"]


@contextmanager
def worker(out, storage, manner):
    command = [sys.executable, toy.__file__, out, storage, manner]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, words):
    lines = []
    while not lines or words not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], "".join(lines)
    return "".join(lines)


def check_nothing_was_lost(storage):
    (summary,) = optuna.get_all_study_summaries(storage)
    trials = optuna.load_study(study_name=summary.study_name, storage=storage).trials
    completed = [trial.params for trial in trials if trial.state == TrialState.COMPLETE]
    (killed,) = (trial for trial in trials if trial.state != TrialState.COMPLETE)
    assert len({tuple(params.values()) for params in completed}) == len(completed) == 16
    assert killed.state == TrialState.FAIL
    assert killed.params in completed


def test_a_killed_study_resumes(tmp_path):
    with worker(tmp_path, "", "hang") as process:
        wait_for(process, "hanging")
        with pytest.raises(SkytrailError, match="another worker is running"):
            run_study(toy.problem(), Search(tmp_path, 16, overwrite=True))
    run_study(toy.problem(), Search(tmp_path, 16))
    check_nothing_was_lost(f"sqlite:///{tmp_path}/study.db")


def test_workers_share_a_study_in_postgresql_and_redo_the_trial_of_one_that_is_killed(tmp_path, postgresql):
    with ExitStack() as stack:
        doomed = stack.enter_context(worker(tmp_path / "doomed", postgresql, "hang"))
        said = wait_for(doomed, "hanging")
        others = [stack.enter_context(worker(tmp_path / name, postgresql, "work")) for name in "ab"]
        said += "".join(wait_for(other, "Waiting for the other workers") for other in others)
        doomed.kill()
        said += "".join(other.stdout.read() for other in others)
        assert [other.wait() for other in others] == [0, 0], said
    assert said.count("Trial 1 was interrupted") == 1
    check_nothing_was_lost(postgresql.replace("postgresql:", "postgresql+psycopg:"))
    assert table(tmp_path / "a/trials.csv") == table(tmp_path / "b/trials.csv")
    assert "s3cr" not in said
    assert not any(b"s3cr" in path.read_bytes() for path in tmp_path.glob("*/*"))
    with pytest.raises(SkytrailError, match="differs in its kind of storage"):
        run_study(toy.problem(), Search(tmp_path / "a", 16))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("word", "ward", "password authentication failed"),
        ("/postgres?", "/nothing?", '"nothing" does not exist'),
        ("%40", "@", "write an @ in a password as %40"),
        ("postgresql:", "mysql:", "--storage takes postgresql://"),
        ("@/", "/", "--storage takes postgresql://"),
    ],
)
def test_a_bad_address_is_one_line_without_the_password(tmp_path, postgresql, old, new, cause):
    with pytest.raises(SkytrailError, match=cause) as caught:
        run_study(toy.problem(), Search(tmp_path, 2, storage=postgresql.replace(old, new)))
    assert not any(part in str(caught.value) for part in ("s3cr", "\n"))
    assert not (tmp_path / "study.json").exists()


def test_a_study_opens_in_optuna_dashboard(tmp_path):
    dashboard = pytest.importorskip("optuna_dashboard")
    run_study(toy.problem(), Search(tmp_path, 4))
    application = dashboard.wsgi(optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/study.db"))
    with make_server("127.0.0.1", 0, application) as server:
        Thread(target=server.handle_request, daemon=True).start()
        study = json.load(
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{server.server_port}/api/studies/1")
        )
    assert (study["name"], study["directions"], len(study["trials"])) == ("toy", ["maximize"], 4)
