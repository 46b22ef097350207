"""A full disk or a kill leaves earlier results as they were, and nothing that looks like a new one."""

from tests.export.datasets.sets import videos
from tests.export.training.toy import QUICK, write_dataset
from tests.faults import cut_off, faults, results_in


@faults
def test_export(shared, tmp_path, kill):
    (out := tmp_path / "model.onnx").write_text("earlier")
    weights = shared / "data/models/yolov8n.pt"
    cut_off("export", weights, "--out", out, "--overwrite", at_bytes=9_000_000, kill=kill)
    assert results_in(tmp_path) == {"model.onnx": b"earlier"}


@faults
def test_dataset(run_skytrail, tmp_path, kill):
    out = tmp_path / "out"
    command = "dataset", "import", videos(tmp_path / "source"), "--out", out, "--overwrite"
    run_skytrail(*command, check=True)
    earlier, places = results_in(out), sorted(out.iterdir())
    result = cut_off(*command, "--flips", at_bytes=2000, kill=kill)
    assert results_in(out) == earlier
    assert kill or result.stderr.endswith(f"'{out}'\n")
    run_skytrail(*command, check=True)
    assert sorted(out.iterdir()) == places


@faults
def test_train(tmp_path, kill):
    data, out = write_dataset(tmp_path / "data"), tmp_path / "out"
    cut_off("train", data, "--out", out, "--epochs", 1, *QUICK, at_bytes=1_000_000, kill=kill)
    assert results_in(out) == {}
