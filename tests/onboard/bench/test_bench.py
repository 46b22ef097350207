import gc
import itertools
import json

import pytest
from typer.testing import CliRunner

from skytrail.bench import measure
from skytrail.bench.scene import drawn_frames, skier_at
from skytrail.cli import app
from skytrail.detect.build import build_engine
from skytrail.detect.load import installed_engines, load_detector
from skytrail.geometry.window import cut
from skytrail.mavlink.packets import Reader
from skytrail.track import sightings
from skytrail_hil.detector import MODEL
from tests.onboard.detect.tensorrt_rig import set_up


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)])


def test_the_model_alone_gives_a_table_for_each_engine(run_skytrail):
    result = run_skytrail("bench", MODEL, "--frames", 10)
    assert (result.returncode, result.stderr) == (0, "")
    lines = result.stdout.splitlines()
    assert [line.split(";")[0] for line in lines[::9]] == [
        f"{name}: 10 frames, 10 of them followed" for name in installed_engines()
    ]
    assert [line[:20].strip() for line in lines[1:9]] == ["ms", *measure.STAGES, measure.TOTAL]


def test_tensorrt_is_timed_once_built_and_the_others_regardless(model_onnx, monkeypatch, tmp_path):
    set_up("doubles", monkeypatch)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = bench(model_onnx, "--frames", 1, "--json")
    assert list(json.loads(result.stdout)) == installed_engines()
    assert "run: skytrail build-engine" in str(result.exception)
    build_engine(model_onnx)
    timings = json.loads(bench(model_onnx, "--frames", 5, "--json", "--engine", "tensorrt").stdout)[
        "tensorrt"
    ]
    *stages, total = timings["stages"].values()
    assert (timings["frames"], timings["followed"]) == (5, 5)
    assert all(0 < stage["mean_ms"] <= stage["p99_ms"] for stage in stages)
    assert sum(stage["mean_ms"] for stage in stages) == pytest.approx(total["mean_ms"], abs=0.001)
    gc.collect()  # The engine must close while its GPU is there.


def test_time_goes_to_the_stage_that_spent_it_and_real_setpoints_are_encoded(monkeypatch):
    detector, clock_s, packets = load_detector(MODEL), [0.0], []
    run, companion = detector.engine.run, measure.Companion

    def slow_run(image):
        clock_s[0] += 0.007
        return run(image)

    monkeypatch.setattr(detector.engine, "run", slow_run)
    monkeypatch.setattr(measure.time, "perf_counter", lambda: clock_s[0])
    monkeypatch.setattr(measure, "Companion", lambda _: companion(packets.append))
    timings = measure.measure(detector, itertools.islice(drawn_frames(), 15), skier_at(0), live=True)
    spent = {stage: spread.mean_ms for stage, spread in timings.stages.items() if spread.mean_ms}
    assert spent == pytest.approx(dict.fromkeys(["inference", measure.TOTAL], 7 * timings.windows_a_frame))
    kinds = [message.kind for message in Reader().feed(b"".join(packets))]
    assert kinds.count("SET_POSITION_TARGET_LOCAL_NED") == 15
    assert sightings.cut is cut


def test_the_user_s_own_footage(model_onnx, shared):
    folder = shared / "data/single/uav123_person9"
    box = (folder / "groundtruth.txt").read_text().splitlines()[0]
    options = ["--source", folder / "video.mp4", "--box", box, "--engine", "onnxruntime", "--frames", 5]
    assert bench(model_onnx, *options).stdout.startswith("onnxruntime: 5 frames, 5 of them followed")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--box", "1,2,3,4"], "give that too"),
        (["--engine", "cuda"], "no engine 'cuda'"),
        (["--source", "absent.mp4"], "does not exist"),
    ],
)
def test_bad_options(options, cause):
    assert cause in str(bench(MODEL, *options).exception)
