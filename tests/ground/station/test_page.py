"""The page on a tablet, against the flight code and the simulator's aircraft."""

import json
import signal
import socket
import time
from contextlib import closing
from dataclasses import astuple

import numpy as np
import pytest
from playwright.sync_api import expect

from skytrail_calibration.shoot import read_shoot
from skytrail_hil.aircraft.vehicle import Start
from tests.ground.station.field import Drone, Station
from tests.onboard.mavlink.peer import wait_for

CORRIDOR = """<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><name>corridor</name><Polygon>
<outerBoundaryIs><LinearRing><coordinates>{}</coordinates></LinearRing></outerBoundaryIs>
</Polygon></Placemark></kml>"""
RED_ON_SCREEN = """() => {
  const canvas = document.getElementById("picture"), { width, height } = canvas;
  const row = canvas.getContext("2d").getImageData(0, 110, width, 1).data;
  const frame = canvas.getBoundingClientRect();
  const red = [...Array(width).keys()].filter((x) => row[4 * x] > 150 && row[4 * x + 1] < 90);
  const scale = frame.width / width, bar = (frame.height - height * scale) / 2;
  return [frame.left + (red[0] + red.at(-1)) / 2 * scale, frame.top + bar + 110 * scale, bar];
}"""
TAP_ON_RED = f"""() => {{
  const [clientX, clientY] = ({RED_ON_SCREEN})();
  const touch = {{ clientX, clientY, isPrimary: true, pointerType: "touch" }};
  for (const kind of ["pointerdown", "pointerup"]) {{
    document.getElementById("picture").dispatchEvent(new PointerEvent(kind, touch));
  }}
}}"""


@pytest.fixture(scope="module")
def drone():
    return Drone()


@pytest.fixture(scope="module")
def station(drone, tmp_path_factory):
    site, (latitude, longitude) = tmp_path_factory.mktemp("site"), astuple(Start.on_a_field(20.0).frame)[:2]
    corners = [f"{longitude + x / 1e3},{latitude + y / 1e3}" for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    (site / "corridor.kml").write_text(CORRIDOR.format(" ".join([*corners, corners[0]])))
    (site / "drone.toml").write_text('version = 1\n[site]\nzones = "corridor.kml"')
    (site / "gates.csv").write_text(f"name,lat,lon,altitude\ngate1,{latitude},{longitude},0")
    arguments = *drone.arguments, "--config", site / "drone.toml", "--survey", site / "gates.csv"
    with closing(Station(site / "shoot", *arguments)) as station:
        yield station


@pytest.fixture(scope="module")
def page(browser, station):
    tablet = browser.new_context(viewport={"width": 1180, "height": 820}, has_touch=True, is_mobile=True)
    page, faults = tablet.new_page(), []
    expect.set_options(timeout=60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda sent: sent.url.startswith(station.url) or faults.append(sent.url))
    page.goto(station.url)
    yield page
    tablet.close()
    assert not faults


def pick(page, drone):
    """A loaded machine makes some taps late, and those are refused."""

    def is_picked():
        page.evaluate(TAP_ON_RED)
        page.wait_for_timeout(500)
        return not drone.is_idle

    expect(page.locator("#screen")).not_to_have_class("stale")
    wait_for(is_picked, 120)


def test_the_map_has_the_drone_over_its_gate_in_the_middle_of_the_corridor(page, drone, station):
    day = json.loads(station.ask("/day").body)
    ((ring,),) = [zone["rings"] for zone in day["zones"]]
    assert day["gates"] == [pytest.approx(np.mean(ring[:4], axis=0), abs=0.1)]
    with drone.flying():
        position_m = wait_for(lambda: station.state()["drone"].get("position_m"))
    assert position_m[:2] == pytest.approx(day["gates"][0], abs=5)


def test_a_tap_lands_on_the_moving_athlete_and_a_stop_is_confirmed(page, drone, station):
    with drone.flying():
        pick(page, drone)
        *_, bar_px = page.evaluate(RED_ON_SCREEN)
        assert bar_px > 30
        assert max(drone.misses_px) < 9
        wait_for(lambda: any(station.shoot.glob("drone/*/video.mp4")))
        page.wait_for_timeout(1000)
        page.locator("#stop").tap()
        expect(page.locator("#stop-note")).to_have_text("The drone confirmed the stop")
        assert drone.is_idle
        (view, *_) = read_shoot(station.shoot).views
    assert view.observations.pixel[:, 1] == pytest.approx(110, abs=0.01)
    assert len(view.observations)


@pytest.mark.parametrize(("rest_ms", "slide_px"), [(700, 0), (0, 80)])
def test_a_thumb_that_rests_on_the_picture_or_brushes_it_picks_nobody(page, rest_ms, slide_px):
    page.reload()
    page.mouse.move(300, 380)
    page.mouse.down()
    page.wait_for_timeout(rest_ms)
    page.mouse.move(300 + slide_px, 380)
    assert page.locator("#picked").text_content() == ""
    page.mouse.up()
    expect(page.locator("#picked")).to_have_text("To pick, tap briefly")


def test_a_delayed_or_replayed_tap_is_refused_and_garbage_changes_nothing(page, drone, station):
    with drone.flying():
        expect(page.locator("#why")).to_have_text("waiting for an athlete to be picked")
        taps = []
        page.on("request", lambda sent: sent.url.endswith("/pick") and taps.append(sent.post_data_json))
        pick(page, drone)
        wait_for(lambda: b"true" in station.ask("/stop", {"press": "1"}).body)
        with socket.socket(type=socket.SOCK_DGRAM) as noise:
            for size in range(0, 2000, 7):
                noise.sendto(np.random.default_rng(size).bytes(size), ("127.0.0.1", int(drone.video[10:])))
        for wait_s in (0, 1.6):
            time.sleep(wait_s)
            assert station.ask("/pick", taps[-1]).body == b'{"result": "LATE"}'
        assert drone.is_idle
        expect(page.locator("#screen")).not_to_have_class("stale")
        drone.is_filming = False
        expect(page.locator("#screen")).to_have_class("stale")
        drone.is_filming = True


def test_a_stop_that_nobody_hears_says_so_and_is_kept_up_until_the_drone_is_back(page, drone):
    expect(page.locator("#why")).to_contain_text("drone")
    expect(page.locator("#headline")).to_have_text("State unknown")
    expect(page.locator("#link")).to_have_text("Lost")
    page.route("**/stop", lambda route: route.abort())  # The socket alone must do.
    page.locator("#stop").tap()
    expect(page.locator("#headline")).to_have_text("STOP NOT CONFIRMED")
    with drone.flying():
        expect(page.locator("#stop-note")).to_have_text("The drone confirmed the stop")


def test_a_station_that_hangs_looks_stale(page, drone, station):
    with drone.flying():
        expect(page.locator("#headline")).to_have_text("Holding")
        station.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#why")).to_have_text("no answer from the station")
            expect(page.locator("#battery")).to_have_text("–")  # noqa: RUF001
            expect(page.locator("#screen")).to_have_class("stale")
        finally:
            station.process.send_signal(signal.SIGCONT)
        expect(page.locator("#headline")).to_have_text("Holding")
