import json
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("trackeval")

from skytrail.errors import SkytrailError
from skytrail.team.mot import write_tracks
from skytrail.team.settings import TeamSettings
from skytrail.team.sport import load_sport
from skytrail_export.tuning import team
from skytrail_export.tuning.games import Game, read_games, split
from skytrail_export.tuning.hota import hota
from skytrail_export.tuning.options import Search
from skytrail_ground.scoring.multi import score_tracks
from tests.faults import cut_off, results_in
from tests.onboard.team import games


def made(seed, frames=120):
    """Everyone is hidden for a while, a little longer than the default tracker remembers them."""
    boxes = games.game(4, frames, seed)
    numbers, athletes = np.indices(boxes.shape[:2]).reshape(2, -1) + 1
    truth = np.column_stack([numbers, athletes, boxes.reshape(-1, 4), np.ones((len(numbers), 2))])
    boxes[10:50] = boxes[70:110] = np.nan
    return Game(f"game {seed}", games.detected(boxes, misses=0.1, false_per_frame=1, seed=seed)[0], truth)


@pytest.fixture
def dataset(tmp_path):
    for game in map(made, range(2)):
        folder, given = tmp_path / "données" / game.name, game.detections
        found = np.column_stack([given.frames, 0 * given.frames, given.boxes, given.scores])
        for name, rows in (("gt", game.truth), ("det", found)):
            (folder / name).mkdir(parents=True)
            with (folder / name / f"{name}.txt").open("w") as file:
                write_tracks(file, rows)
        (folder / "seqinfo.ini").write_text("[Sequence]\nframeRate=25\n")
    return tmp_path / "données"


def read(dataset, sport=None):
    return read_games(sorted(dataset.glob("*/gt/gt.txt")), (), None, load_sport(sport).tracking)


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_hota_is_trackevals(seed):
    game = made(seed)
    tracks, truth = game.tracks(TeamSettings()), game.truth.copy()
    truth[truth[:, 1] == seed, 6:] = 0, 7
    crowd = np.concatenate([tracks + np.eye(11)[1] * 100 * n + np.eye(11)[2] * 3 * n for n in range(12)])
    for found in (tracks, crowd[crowd[:, 0].argsort(kind="stable")], tracks[:0]):
        assert hota(truth, found) == pytest.approx(score_tracks({"": (truth, found)})[""].hota, abs=1e-9)


def test_of_one_game_the_last_third_is_held_out():
    game = made(0)
    game = replace(game, detections=replace(game.detections, scenes=["steady"] * 100 + ["agile"] * 20))
    (searched,), (held,) = split([game], ())
    assert (searched.detections.frame_count, held.detections.scenes) == (80, ["steady"] * 20 + ["agile"] * 20)
    assert held.truth[0].tolist() == [1, *game.truth[320, 1:]]


def test_the_command_finds_a_gain_and_hands_it_over(dataset, run_skytrail, tmp_path):
    result = run_skytrail("tune", "tracker", dataset, "--budget", 12, "--out", tmp_path / "out")
    assert (result.returncode, result.stderr) == (0, "")
    record = json.loads((tmp_path / "out/held-out.json").read_text())
    assert record["improved"]
    assert record["tuned"]["hota"] > record["defaults"]["hota"] + 0.02
    assert load_sport(tmp_path / "out/profile.toml").tracking != TeamSettings()


def test_scenes_are_tuned_one_by_one_and_a_doubtful_gain_changes_nothing(dataset, tmp_path, monkeypatch):
    for folder in dataset.iterdir():
        (folder / "scenes.csv").write_text("scene,first_frame\nOn block,1\nswimming,30\n")
    with pytest.raises(SkytrailError, match="'on-block' is none of this --sport's regimes"):
        read(dataset)
    monkeypatch.setattr(team, "doubt", lambda *_: "does worse")
    sport = load_sport("swimming")
    team.tune_team(read(dataset, "swimming"), sport, Search(tmp_path, 3), hold_out=(), most_frames=99)
    searched = (tmp_path / "values.csv").read_text()
    assert "on-block.aspect_weight,41.0" in searched
    assert "diving.aspect_weight" not in searched
    assert "tuned, scenes given" in json.loads((tmp_path / "held-out.json").read_text())
    assert load_sport(tmp_path / "profile.toml") == sport


def test_a_sequence_without_detections_is_named(dataset):
    (dataset / "game 1/det/det.txt").unlink()
    with pytest.raises(SkytrailError, match="game 1 has truth but no det"):
        read(dataset)


def test_a_study_that_is_killed_while_writing_leaves_no_result_and_resumes(dataset, run_skytrail, tmp_path):
    hota(made(0).truth, made(0).tracks(TeamSettings()))
    command = ("tune", "tracker", dataset, "--budget", 3, "--out", tmp_path / "out")
    cut_off(*command, at_bytes=60_000, kill=True)
    assert set(results_in(tmp_path / "out")) <= {"study.json", "study.db", "study.db-journal"}
    assert run_skytrail(*command).returncode == 0
    assert load_sport(tmp_path / "out/profile.toml")
