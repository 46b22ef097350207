"""The list of checks, and what they share. One that fails stops only those that need its result."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Generic, TypeVar

from skytrail.config import Config
from skytrail.errors import SkytrailError
from skytrail.mavlink.link import Link
from skytrail.preflight import place, sight, vehicle
from skytrail.preflight.finding import Finding, Status, failed, ok
from skytrail.preflight.gimbal import judge_gimbal
from skytrail.site.site import load_site
from skytrail.track.profile import load_profile

_Value = TypeVar("_Value")


class _Missing(Exception):
    """Something that a check needs has failed, and has been reported."""


class _Shared(Generic[_Value]):
    """Made when first asked for. A failure goes to the first check that asks, and skips the others."""

    def __init__(self, name: str, make: Callable[[], _Value]) -> None:
        self._name, self._make = name, make
        self._made: list[_Value] = []
        self._tried = False

    def __call__(self) -> _Value:
        if not self._tried:
            self._tried = True
            self._made.append(self._make())
        if not self._made:
            raise _Missing(f"it needs {self._name}")
        return self._made[0]

    def or_none(self) -> _Value | None:
        with suppress(_Missing):
            return self()
        return None


class Bench:
    def __init__(self, config: Config, stack: ExitStack) -> None:
        self.config = config
        self.pictures = _Shared("the camera", lambda: sight.watch_camera(config))
        self.site = _Shared("the site's files", lambda: load_site(config))
        self.link = _Shared("the link", lambda: stack.enter_context(closing(self._connect())))
        self.heard = _Shared("the link", lambda: vehicle.listen(self.link(), config.autopilot.wait_s))

    def _connect(self) -> Link:
        if self.config.autopilot.url is None:
            raise SkytrailError("none is named; set autopilot.url, or pass --autopilot")
        site = self.site.or_none()
        return Link(self.config.autopilot.url, self.config.autopilot, origin=site.frame if site else None)


def _tracker(bench: Bench) -> Iterator[Finding]:
    if path := bench.config.tracker.profile:
        load_profile(path)
        yield ok(f"{path} is a valid profile")


def _site(bench: Bench) -> Iterator[Finding]:
    yield from place.judge_terrain(bench.site())
    yield from place.judge_zones(bench.site())


def _gimbal(bench: Bench) -> Iterable[Finding]:
    if bench.config.mount.kind == "fixed":
        return [ok("none is needed, since the camera is fixed")]
    return judge_gimbal(bench.link(), bench.heard())


def _place(bench: Bench) -> Iterable[Finding]:
    site = bench.site()
    return place.judge_place(site, bench.heard().vehicle) if site else []


CHECKS: dict[str, Callable[[Bench], Iterable[Finding]]] = {
    "camera": lambda bench: sight.judge_pictures(bench.pictures()),
    "lens": lambda bench: sight.judge_lens(bench.config, bench.pictures.or_none()),
    "model": lambda bench: sight.judge_model(bench.config, bench.pictures.or_none()),
    "tracker": _tracker,
    "site": _site,
    "link": lambda bench: vehicle.judge_link(bench.heard()),
    "vehicle": lambda bench: vehicle.judge_health(bench.config, bench.heard()),
    "parameters": lambda bench: vehicle.judge_settings(bench.config, bench.heard()),
    "place": _place,
    "gimbal": _gimbal,
}


def run_checks(config: Config) -> Iterator[tuple[str, Finding]]:
    """Each finding as it is made, with the name of its check."""
    with ExitStack() as stack:
        bench = Bench(config, stack)
        for name, check in CHECKS.items():
            try:
                yield from ((name, finding) for finding in check(bench))
            except _Missing as missing:
                yield name, Finding(Status.SKIPPED, str(missing))
            except (SkytrailError, OSError) as error:
                yield name, failed(str(error))
