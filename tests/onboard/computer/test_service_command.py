import getpass
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skytrail import SkytrailError
from skytrail.computer.unit import unit_text
from skytrail_hil.detector import MODEL
from tests.faults import cut_off, faults

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")

CONFIG = """
camera.source = "nvdec:rtsp://admin:s3cret@127.0.0.1:1/main"
model.path = "model.onnx"
autopilot.url = "/dev/ttyTHS1,921600"
"""


@pytest.fixture
def service(run_skytrail, tmp_path):
    def run(*arguments, config=CONFIG, folder=tmp_path, user=("--user", "daemon"), **options):
        (folder / "model.onnx").touch()
        (folder / "drone.toml").write_text(config)
        return run_skytrail("service", *user, *arguments, cwd=folder, **options)

    return run


def as_systemd_reads(text, folder):
    """The unit's settings, and the words of its command."""
    (unit := folder / "skytrail.service").write_text(text)
    verify = ["systemd-analyze", "verify", "--man=no", unit]
    plain = subprocess.run(verify, capture_output=True, text=True)
    assert (plain.returncode, [line for line in plain.stderr.splitlines() if "skytrail" in line]) == (0, [])
    dump = subprocess.run(verify, capture_output=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}).stdout
    settings = dict(re.findall(r"^\s*([\w ]+): (.*)$", os.fsdecode(dump), re.MULTILINE))
    words = shlex.split(settings["Command Line"].replace(r"\$", "$").replace(r"\n", "\n"))
    return settings, words


@needs_systemd
def test_systemd_reads_the_unit_as_it_was_meant(service, tmp_path):
    (folder := tmp_path / """Zoë's "100%h" $HOME ; \\""").mkdir()
    assert service("--out", "a\nUser=root", "--dry-run", folder=folder).returncode == 0
    text = (folder / "skytrail.service").read_text()
    settings, words = as_systemd_reads(text, tmp_path)
    program = str(Path(sys.executable).with_name("skytrail"))
    assert words[:4] == [program, "fly", "--config", f"{folder}/drone.toml"]
    assert words[4:] == ["--out", f"{folder}/a\nUser=root", "--dry-run"]
    wanted = {"Type": "notify", "Restart": "always", "User": "daemon", "WatchdogSec": "3s"}
    assert {key: settings[key] for key in wanted} == wanted
    assert "dialout" in settings["SupplementaryGroups"]
    assert "s3cret" not in text


@needs_systemd
def test_the_program_may_be_in_a_folder_with_spaces(tmp_path):
    (program := tmp_path / "my $env 100%").symlink_to(sys.executable)
    assert as_systemd_reads(unit_text(program, ["fly"], "daemon"), tmp_path)[1] == [str(program), "fly"]


def test_a_program_that_systemd_would_not_run_is_refused():
    with pytest.raises(SkytrailError, match="quote or backslash"):
        unit_text(Path("/home/o'neil/skytrail"), [], "daemon")


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ([], {"config": ""}, "needs camera.source and model.path and autopilot.url"),
        ([], {"config": re.sub('"nvdec.*', '"model.onnx"', CONFIG)}, "is a recording"),
        ([], {"config": CONFIG.replace("model.onnx", "gone.onnx")}, "gone.onnx, which is not a file"),
        ([], {"user": ["--user", "no\none"]}, "there is no user"),
        ([], {"user": [], "env": os.environ | {"LOGNAME": "root"}}, "without sudo"),
        ([], {"config": CONFIG + 'site.zones = "gone.kml"'}, "gone.kml"),
        ([], {"user": ["--user", getpass.getuser()]}, "model.onnx"),
        (["--out", "model.onnx"], {}, "is a file"),
        (["--config", "gone.toml"], {}, "gone.toml does not exist"),
    ],
)
def test_bad_input_is_one_line(service, tmp_path, arguments, options, cause):
    result = service(*arguments, **options)
    [line] = result.stderr.splitlines()
    assert (result.returncode, cause in line) == (1, True), line
    assert not (tmp_path / "skytrail.service").exists()


def test_an_edited_unit_is_replaced_only_when_asked(service, tmp_path):
    (unit := tmp_path / "skytrail.service").write_text("mine")
    assert (service().returncode, unit.read_text()) == (1, "mine")
    assert "sudo systemctl enable skytrail" in service("--overwrite").stdout
    assert "Type=notify" in unit.read_text()


def test_an_engine_that_was_never_built_is_refused(service, tmp_path):
    config = CONFIG.replace('"model.onnx"', f'"{MODEL}"\nmodel.engine = "tensorrt"')
    result = service(config=config, user=["--user", getpass.getuser()])
    assert (result.returncode, "tensorrt" in result.stderr.lower()) == (1, True)
    assert not (tmp_path / "skytrail.service").exists()


def test_the_service_looks_for_the_engine_in_the_cache_that_it_was_built_in(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/my ssd/cache")
    assert '"XDG_CACHE_HOME=/my ssd/cache"' in unit_text(Path("/bin/skytrail"), [], getpass.getuser())
    assert "XDG_CACHE_HOME" not in unit_text(Path("/bin/skytrail"), [], "daemon")


@faults
def test_a_unit_that_is_cut_off_does_not_replace_the_last(kill, tmp_path):
    for name, text in {"drone.toml": CONFIG, "model.onnx": "", "skytrail.service": "mine"}.items():
        (tmp_path / name).write_text(text)
    cut_off("service", "--user", "daemon", "--overwrite", at_bytes=300, kill=kill, cwd=tmp_path)
    assert (tmp_path / "skytrail.service").read_text() == "mine"
