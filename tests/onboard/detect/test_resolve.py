import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from skytrail.detect.load import load_detector
from skytrail.detect.resolve import resolve_model
from skytrail.errors import SkytrailError
from skytrail_export import convert

COMMIT = "0" * 40


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("SKYTRAIL_MODELS", raising=False)
    return tmp_path / "cache/skytrail/models"


@pytest.fixture
def conversions(monkeypatch):
    """Replaces conversion by copying, and lists the weights that were converted."""
    calls = []
    monkeypatch.setattr(convert, "convert_weights", lambda *paths: calls.append(shutil.copy(*paths[:2])))
    return calls


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hugging Face hub on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append((self.path, self.headers["User-Agent"]))
            if server.status is None:
                return
            self.send_response(server.status)
            for name, value in {"X-Repo-Commit": COMMIT, "ETag": '"tag"', "Content-Length": 7}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"weights")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.requests = 200, []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)


def default_weights():
    """In a new interpreter, because the hub's client reads its settings as it loads."""
    script = """
import sys
from skytrail.detect.resolve import default_model
print(default_model((".pt",)).read_text(), "huggingface_hub" in sys.modules)
"""
    return python(script).stdout.split()


def test_real_weights_convert_once_and_keep_heavy_libraries_out(shared, tmp_path, cache, monkeypatch):
    folder = tmp_path / "coach's models"
    folder.mkdir()
    shutil.copy(shared / "data/models/yolov8n.pt", folder)
    monkeypatch.setenv("SKYTRAIL_MODELS", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    script = """
import sys
from skytrail.detect.load import load_detector
load_detector(None)
print(*{"torch", "ultralytics", "onnx", "huggingface_hub", "openvino_telemetry"} & set(sys.modules), end="")
"""
    with ThreadPoolExecutor() as pool:
        assert [(run.stdout, run.stderr) for run in pool.map(python, [script] * 2)] == [("", "")] * 2
    [converted] = cache.iterdir()
    assert resolve_model(None, offline=False) == converted
    assert list(folder.iterdir()) == [folder / "yolov8n.pt"]
    assert not (tmp_path / "config/Ultralytics").exists()


def test_the_cache_follows_the_contents_not_the_name(tmp_path, conversions):
    def converted(name, contents):
        (tmp_path / name).write_text(contents)
        return resolve_model(tmp_path / name, offline=False).read_text()

    assert [converted("a.pt", "old"), converted("b.pt", "old"), converted("a.pt", "new")] == [
        "old",
        "old",
        "new",
    ]
    assert len(conversions) == 2


def test_a_failed_conversion_names_the_file_and_caches_nothing(tmp_path, cache):
    (tmp_path / "yolov8n.pt").write_text("<html>")
    with pytest.raises(SkytrailError, match=r"^\S*yolov8n.pt is not an Ultralytics checkpoint[^\n]*$"):
        load_detector(tmp_path / "yolov8n.pt")
    assert not any(cache.iterdir())


def test_a_missing_extra_is_one_line(tmp_path, monkeypatch):
    (tmp_path / "best.pt").write_text("weights")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ultralytics'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(SkytrailError, match=r"^ultralytics is not installed.*\[export\]'$"):
        load_detector(tmp_path / "best.pt")


def test_the_folder_is_searched_for_onnx_first(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYTRAIL_MODELS", str(tmp_path))
    with pytest.raises(SkytrailError, match=r"SKYTRAIL_MODELS names .* no yolov8n\.onnx or yolov8n\.pt"):
        resolve_model(None, offline=False)
    for name in ["yolov8n.pt", "yolov8n.onnx"]:
        (tmp_path / name).write_text("model")
    assert resolve_model(None, offline=True) == tmp_path / "yolov8n.onnx"


def test_offline_neither_converts_nor_downloads(tmp_path, conversions, hub):
    (tmp_path / "best.pt").write_text("weights")
    for model in [tmp_path / "best.pt", None]:
        with pytest.raises(SkytrailError, match="skytrail export"):
            resolve_model(model, offline=True)
    assert conversions == hub.requests == []


def test_the_default_model_is_downloaded_once(hub, cache):
    assert default_weights() == ["weights", "True"]
    assert hub.requests[-1][0].startswith("/Ultralytics/YOLOv8/resolve/")
    assert not any("torch" in agent for _, agent in hub.requests)
    hub.requests.clear()
    assert default_weights() == ["weights", "False"]
    shutil.rmtree(cache)
    assert default_weights() == ["weights", "True"]
    assert hub.requests == []


@pytest.mark.parametrize("status", [403, 503, None], ids=["refused", "down", "hung up"])
def test_a_failed_download_is_one_line_and_is_not_retried(hub, run_skytrail, tmp_path, status):
    hub.status = status
    result = run_skytrail("export", "--out", tmp_path / "model.onnx")
    [line] = result.stderr.splitlines()
    assert (result.returncode, len(hub.requests)) == (1, 1)
    assert "SKYTRAIL_MODELS" in line
