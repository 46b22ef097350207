"""The engines that were built and verified on this computer.

Whatever an engine depends on is in its path, so a stale one is never found:

    engines/MODEL/windows.npz                   from the user's footage; outlives upgrades
    engines/MODEL/PLATFORM/PRECISION-SUM.engine
    engines/MODEL/PLATFORM/chosen               the precision that flies
    engines/PLATFORM.timings
"""

import io
import platform
import re
import shlex
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from skytrail.cache import cache_path
from skytrail.detect.cuda_stream import describe_gpu
from skytrail.detect.metadata import Precision
from skytrail.detect.resolve import digest
from skytrail.detect.samples import Samples
from skytrail.detect.tensorrt_session import import_tensorrt
from skytrail.errors import SkytrailError
from skytrail.results import whole_file

_RECIPE = 1
"""Raise it when the same graph is built differently: every engine is then stale."""


def expects_tensorrt() -> bool:
    """A Jetson counts even if this environment hides its TensorRT, or it would fly on the CPU unasked."""
    return find_spec("tensorrt") is not None or "tegra" in platform.release()


class EngineStore:
    """Those of one model, whose file is `model` and whose one graph is `graph`."""

    def __init__(self, model: Path, graph: bytes) -> None:
        self.model = model
        self.command = f"skytrail build-engine {shlex.quote(str(model))}"
        self._folder = cache_path("engines") / digest(graph)

    @property
    def was_built(self) -> bool:
        """For any TensorRT and GPU. Asking touches neither."""
        return any(self._folder.glob("*/chosen"))

    @cached_property
    def platform(self) -> str:
        return f"TensorRT {import_tensorrt().__version__} on {describe_gpu()}"

    def chosen(self) -> tuple[Precision, Path]:
        """The engine that flies."""
        choice = self._here / "chosen"
        for precision in Precision:
            if choice.exists() and choice.read_bytes() == precision.value.encode():
                if path := self.find(precision):
                    return precision, path
                raise SkytrailError(
                    f"the {precision.name} engine of {self.model} is damaged or was discarded; "
                    f"run: {self.command} --precision {precision.value}"
                )
        raise SkytrailError(
            f"{self.model} has no engine for {self.platform}; run: {self.command} "
            "(or choose the CPU with --engine onnxruntime)"
        )

    def find(self, precision: Precision) -> Path | None:
        """Only one that still has its checksum: TensorRT may crash on a damaged plan, or run it."""
        paths = self._engines(precision)
        return next((path for path in paths if path == self._name(precision, path.read_bytes())), None)

    def add(self, precision: Precision, engine: bytes) -> Path:
        path = self._name(precision, engine)
        _write(path, engine)
        for earlier in set(self._engines(precision)) - {path}:
            earlier.unlink(missing_ok=True)
        return path

    def choose(self, precision: Precision) -> None:
        _write(self._here / "chosen", precision.value.encode())

    def discard(self, engine: Path) -> None:
        """With the timings, by which the next build would pick the same kernels."""
        engine.unlink(missing_ok=True)
        self._timings.unlink(missing_ok=True)

    def timings(self) -> bytes:
        return self._timings.read_bytes() if self._timings.exists() else b""

    def keep_timings(self, timings: bytes) -> None:
        _write(self._timings, timings)

    def windows(self) -> Samples | None:
        if not (path := self._folder / "windows.npz").exists():
            return None
        try:
            with path.open("rb") as file, np.load(file) as kept:
                return Samples(list(kept["calibration"]), list(kept["held_out"]))
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise SkytrailError(f"{path} is damaged; run: {self.command} --source VIDEO") from error

    def keep_windows(self, samples: Samples) -> None:
        content = io.BytesIO()
        np.savez(content, calibration=samples.calibration, held_out=samples.held_out)
        _write(self._folder / "windows.npz", content.getvalue())

    @property
    def _here(self) -> Path:
        return self._folder / re.sub(r"[^\w.]+", "-", f"{self.platform} v{_RECIPE}")

    @property
    def _timings(self) -> Path:
        return self._folder.with_name(f"{self._here.name}.timings")

    def _engines(self, precision: Precision) -> list[Path]:
        return sorted(self._here.glob(f"{precision.value}-*.engine"))

    def _name(self, precision: Precision, engine: bytes) -> Path:
        return self._here / f"{precision.value}-{digest(engine)}.engine"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as partial:
        partial.write_bytes(content)
