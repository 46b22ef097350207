"""Fixtures for every test: the shared data, the real model, the real command and a browser."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def pytest_addoption(parser):
    parser.addoption("--require-shared", action="store_true", help="Fail the tests that lack the real data.")


@pytest.fixture(scope="session")
def shared(pytestconfig):
    """The folder of real data and weights, named by SKYTRAIL_SHARED."""
    folder = Path(os.environ.get("SKYTRAIL_SHARED", ROOT.parent / "shared")).resolve()
    if not (folder / "data").is_dir():
        give_up = pytest.fail if pytestconfig.getoption("require_shared") else pytest.skip
        give_up(f"no shared data in {folder}; set SKYTRAIL_SHARED")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep converted models out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def run_skytrail():
    """Run the installed command, as a user would."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("skytrail"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture(scope="session")
def model_onnx(shared, run_skytrail, tmp_path_factory):
    """The real YOLOv8n, exported with the defaults; SKYTRAIL_TEST_ONNX names one where there is no torch."""
    if given := os.environ.get("SKYTRAIL_TEST_ONNX"):
        return Path(given)
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    result = run_skytrail("export", shared / "data/models/yolov8n.pt", "--out", path)
    assert result.returncode == 0, result.stderr
    return path


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright's event loop ends with the module, so that others can run their own."""
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
