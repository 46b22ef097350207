import json
import re

import pytest

from skytrail.errors import SkytrailError
from skytrail_ground.scoring import plots
from skytrail_ground.scoring.layouts import find_sequences
from skytrail_ground.scoring.rule import Rule
from skytrail_ground.scoring.single import compare
from tests.faults import cut_off, results_in

TRUTH = "11,21,4,4\n12,21,4,4\nNaN,NaN,NaN,NaN\n"
HEADER = "frame,time_s,x,y,w,h,confidence,state\n"
TARGET = HEADER + "1,0,11,21,4,4,1,tracking\n2,0.1,12,21,4,4,1,coasting\n3,0.2,,,,,0,lost\n"
TARGET_FROM_0 = TARGET.replace("11,21", "10,20").replace("12,21", "11,20")
SUMMARY = json.dumps({"frames": 3, "seconds": 0.03, "step_ms": {"mean": 6, "p50": 5, "p99": 9}})
PERFECT = pytest.approx(20 / 21)


def scored(root, truth="truth", results="out", **options):
    return compare(find_sequences(root / truth, **options), [root / results], Rule.VISIBLE).trackers[0]


@pytest.mark.parametrize(
    ("file", "given", "target"),
    [
        ("truth/run.txt", "truth", TARGET),
        ("truth/run.txt", "truth/run.txt", TARGET),
        ("truth/run/groundtruth.txt", "truth", TARGET),
        ("truth/run/groundtruth.txt", "truth/run", TARGET),
        ("truth/run/groundtruth_rect.txt", "truth", TARGET_FROM_0),
        ("truth/anno/UAV123/run.txt", "truth", TARGET_FROM_0),
        ("truth/anno/UAV123_10fps/run.txt", "truth", TARGET_FROM_0),
        ("truth/anno/UAV20L/run.txt", "truth/anno/UAV20L", TARGET_FROM_0),
    ],
)
@pytest.mark.parametrize("results", ["out", "out/run", "out/run/target.csv", "lists", "lists/run.txt"])
def test_each_layout_with_its_pixel_origin(tree, file, given, target, results):
    root = tree({file: TRUTH, "out/run/target.csv": target, "lists/run.txt": TRUTH})
    (row,) = scored(root, given, results).sequences
    assert (row.name, row.scores.success, row.scores.accuracy) == ("run", PERFECT, 1)


def test_the_origin_can_be_stated(tree):
    root = tree({"truth/run.txt": TRUTH, "out/run/target.csv": TARGET_FROM_0})
    assert scored(root).mean.scores.success == pytest.approx(8 / 21)
    assert scored(root, origin=1).mean.scores.success == PERFECT


def test_only_truth_files_become_sequences(tree):
    uav = ["uav/anno/UAV123/" + name for name in ("a10.txt", "a2.txt", "._a2.txt", "att/a2.txt")]
    otb = ["otb/list.txt", "otb/Pair/groundtruth_rect.1.txt", "otb/Pair/groundtruth_rect.2.txt"]
    root = tree(dict.fromkeys([*uav, *otb, "uav/ReadMe.txt", "uav/anno/UAV20L/a.txt"], TRUTH))
    tree({"otb/One/groundtruth_rect.1.txt": "", "otb/One/groundtruth_rect.2.txt": TRUTH})
    assert [sequence.name for sequence in find_sequences(root / "uav")] == ["a2", "a10"]
    assert [sequence.name for sequence in find_sequences(root / "otb")] == ["One-2", "Pair-1", "Pair-2"]
    assert [sequence.name for sequence in find_sequences(root / "otb", only=["P*"])] == ["Pair-1", "Pair-2"]
    with pytest.raises(SkytrailError, match="matches --only Two"):
        find_sequences(root / "otb", only=["P*", "Two"])


GOOD = {"truth/a.txt": TRUTH, "out/a/target.csv": TARGET}
REFUSED = {
    "no result for 1 of 2 sequences: expected b/target.csv or b.txt": {"truth/b.txt": TRUTH},
    "are results for a; keep one": {"out/a.txt": TRUTH},
    "b has footage but no groundtruth.txt": {"truth/a/groundtruth.txt": TRUTH, "truth/b/video.mp4": ""},
    "two truth files for a": {"truth/a/groundtruth.txt": TRUTH, "truth/a/groundtruth_rect.txt": TRUTH},
    "target.csv has 3 rows, but its truth has 4 frames": {"truth/a.txt": TRUTH + "1,1,4,4\n"},
    "a.txt, line 2: an empty row may be a frame": {"truth/a.txt": TRUTH.replace("\n", "\n\n", 1)},
    "a.txt, line 2: only part of the box": {"truth/a.txt": TRUTH.replace("12", "")},
    "a.txt, line 2: the box is beyond": {"truth/a.txt": TRUTH.replace("12", "1e300")},
    "no frame in which the athlete is visible": {"truth/a.txt": "0,0,0,0\n" * 3},
    "line 4: expected frame 3": {"out/a/target.csv": TARGET.replace("3,0.2", "4,0.2")},
    "line 3: the state is not": {"out/a/target.csv": TARGET.replace("coasting", "found")},
    "line 4: there is no box": {"out/a/target.csv": TARGET.replace("lost", "tracking")},
    "line 4: time_s goes backwards": {"out/a/target.csv": TARGET.replace("0.2", "0.05")},
    "line 4: time_s has no value": {"out/a/target.csv": TARGET.replace("0.2", "")},
    "has no column state": {"out/a/target.csv": TARGET.replace("state", "status")},
    "summary.json is of another run": {"out/a/summary.json": SUMMARY.replace("3,", "30,", 1)},
    "summary.json is not JSON": {"out/a/summary.json": SUMMARY[:-9]},
}


@pytest.mark.parametrize(("message", "changes"), REFUSED.items(), ids=REFUSED)
def test_nothing_doubtful_is_scored(tree, message, changes):
    with pytest.raises(SkytrailError, match=re.escape(message)):
        scored(tree(GOOD | changes))


def test_frame_numbers_make_empty_rows_harmless(tree):
    root = tree(GOOD | {"out/a/target.csv": TARGET.replace("\n", "\n\n")})
    assert scored(root).mean.scores.success == PERFECT


def test_the_mean_has_a_time_only_if_every_sequence_has(tree):
    root = tree(GOOD | {"out/a/summary.json": SUMMARY, "truth/b.txt": TRUTH, "out/b/target.csv": TARGET})
    assert scored(root).sequences[0].timing == (6, 5, 9, 10)
    assert scored(root).mean.timing is None
    tree({"out/b/summary.json": SUMMARY.replace("6", "8")})
    assert scored(root).mean.timing == (7, 5, 9, 10)


def test_plots_rank_the_trackers_and_keep_their_names_as_text(tree):
    name = "_$\\nocommand$ 雪"
    root = tree(GOOD | {f"{name}/a.txt": TRUTH.replace("12", "90")})
    comparison = compare(find_sequences(root / "truth"), [root / name, root / "out"], Rule.VISIBLE)
    figure = plots.draw(plots.PLOTS["precision.png"], comparison)
    plots.save(figure, root / "plot.png")
    (axes,) = figure.axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["1.000  out", f"0.500  {name}"]
    assert [line.get_ydata()[20] for line in axes.lines] == [1, 0.5]


def test_the_command_prints_and_saves_a_comparison_once(tree, run_skytrail):
    root = tree(GOOD | {"out/a/summary.json": SUMMARY, "[red]peer/a.txt": "11,21,4,4\n90,21,4,4\n1,1,4,4\n"})
    command = ("score", "single", "truth", "out", "[red]peer", "--out", "scores")
    result = run_skytrail(*command, cwd=root)
    assert (result.returncode, result.stderr) == (0, "")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "out 3 1.0000 0.9524 0.0000 1.0000 6.0 9.0 10.0" in lines
    assert "[red]peer 3 0.5000 0.4762 0.6667 0.3333" in lines

    scores = json.loads((root / "scores/scores.json").read_text())
    ours, peer = (tracker["sequences"]["a"] for tracker in scores["trackers"])
    assert (scores["version"], scores["rule"]) == (1, "visible")
    assert (ours["timing"]["step_p50_ms"], ours["truth_origin"]) == (5, 0)
    assert (peer["timing"], peer["precision"]) == (None, 0.5)
    assert all((root / "scores" / name).read_bytes().startswith(b"\x89PNG") for name in plots.PLOTS)

    again = run_skytrail(*command, cwd=root)
    assert again.returncode == 1
    assert re.fullmatch(r"skytrail: .*scores\.json already exists.*\n", again.stderr)


def test_without_matplotlib_the_table_is_printed_and_the_extra_is_named(tree, run_skytrail, monkeypatch):
    root = tree(GOOD | {"blocked/matplotlib.py": "raise ModuleNotFoundError(name='matplotlib')"})
    monkeypatch.setenv("PYTHONPATH", str(root / "blocked"))
    result = run_skytrail("score", "single", "truth", "out", "--out", "scores", cwd=root)
    assert "0.9524" in result.stdout
    assert re.fullmatch(r"skytrail: matplotlib is not installed.*\[ground\]'\n", result.stderr)


def test_a_full_disk_or_a_kill_keeps_the_earlier_scores(tmp_path, run_skytrail):
    (boxes := tmp_path / "run.txt").write_text("1,2,30,40\n" * 5)
    arguments = "score", "single", boxes, boxes, "--out", tmp_path, "--overwrite"
    assert run_skytrail(*arguments).returncode == 0
    earlier = results_in(tmp_path)
    for kill in (False, True):
        cut_off(*arguments, "--rule", "toolkit", at_bytes=20_000, kill=kill)
        assert results_in(tmp_path) == earlier
