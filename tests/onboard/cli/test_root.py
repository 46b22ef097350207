import os
import subprocess
import sys

import pytest

from tests.media import write_video

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_help_lists_every_command_without_loading_anything_heavy():
    command = [sys.executable, "-X", "importtime", "-c", "from skytrail.cli import main; main()", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert not loaded & {"numpy", "av", "cv2", "pydantic", "rich", "yaml", "asyncio"}
    assert {"track", "fly", "train", "fuse", "calibrate", "hil"} <= set(result.stdout.split())


@pytest.mark.parametrize("locale", [ASCII, {"PYTHONIOENCODING": "ascii"}], ids=["locale", "output"])
def test_accents_work_where_only_ascii_is_expected(run_skytrail, model_onnx, tmp_path, locale):
    video, out = write_video(tmp_path / "Sölden 1.mp4"), tmp_path / "résultats 滑"
    arguments = "track", video, "--box", "80,30,20,40", "--model", model_onnx, "--video", "--out", out
    result = run_skytrail(*arguments, env=os.environ | locale)
    assert (result.returncode, result.stderr) == (0, "")
    assert (str(out) in result.stdout) == (locale is ASCII)
    assert r"S\u00f6lden 1.mp4" in (out / "summary.json").read_text()
