"""The report on a tablet, moved away from its folder and with no network."""

import json
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.report.write import write_report
from skytrail_ground.sports.analysis import analyse
from tests.ground.report import days

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True, "offline": True}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return days.write_day(tmp_path_factory.mktemp("day"))


@pytest.fixture(scope="module")
def address(day, tmp_path_factory):
    return shutil.copy(write_report(day), tmp_path_factory.mktemp("tablet") / "sent.html").as_uri()


@pytest.fixture(scope="module")
def tab(browser, address):
    page, faults = browser.new_context(**TABLET).new_page(), []
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda sent: sent.url.startswith((address, "blob:", "data:")) or faults.append(sent.url)
    )
    page.goto(address)
    yield page
    assert faults == []


@pytest.fixture
def page(tab):
    tab.locator("nav a").first.tap()
    settle(tab)
    return tab


def settle(page):
    page.wait_for_function(
        "() => shown.id === 'run-1' && player.video.readyState > 1 && !player.video.seeking"
    )


def picture(locator):
    return cv2.imdecode(np.frombuffer(locator.screenshot(), np.uint8), cv2.IMREAD_COLOR)


def tap_at(locator, across, down):
    box = locator.bounding_box()
    locator.tap(position={"x": across * box["width"], "y": down * box["height"]})


def test_a_tap_on_a_chart_moves_the_video_and_every_cursor(page):
    tap_at(page.locator("#run-1 .plot").first, 0.8, 0.5)
    settle(page)
    assert page.evaluate("player.video.currentTime") == pytest.approx(4, abs=0.05)
    expect(page.locator("#camera")).to_have_text("lower")
    expect(page.locator("#readout")).to_contain_text("km/h")
    cursor = page.locator("#run-1 .cursor").last
    assert float(cursor.evaluate("each => parseFloat(each.style.left)")) == pytest.approx(80, abs=1)


def test_a_tap_on_a_split_goes_to_it_and_playing_moves_on(page):
    page.locator("#run-1 tr", has_text="gate01").tap()
    settle(page)
    assert page.evaluate("player.video.currentTime") == pytest.approx(12.5 / 15, abs=0.02)
    page.locator("#play").tap()
    page.wait_for_function("() => player.time > 4.9 && !player.playing")
    expect(page.locator("#run-1 tr.current").first).not_to_contain_text("gate01")


def test_the_line_is_drawn_in_3d_in_the_colours_of_its_speed(page):
    page.wait_for_selector("#scene canvas")
    hue, saturation, _ = (
        cv2.cvtColor(picture(page.locator("#scene canvas")), cv2.COLOR_BGR2HSV).reshape(-1, 3).T
    )
    assert ((saturation > 150) & (hue < 30)).sum() > 200


def test_a_gap_has_no_speed_and_a_run_without_video_still_plays(page):
    page.locator("nav a").last.tap()
    expect(page.locator("#screen")).to_be_hidden()
    tap_at(page.locator("#run-2 .plot").first, 0.1, 0.5)
    expect(page.locator("#readout")).to_contain_text("km/h")
    page.evaluate(f"player.seek({np.mean(days.GAP_S)})")
    expect(page.locator("#readout")).to_contain_text("Not seen")
    expect(page.locator("#run-2 .cursor").first).to_be_hidden()
    page.locator("#play").tap()
    page.wait_for_function("() => player.time > 3.2")


def test_links_lead_to_the_next_run_and_back_to_the_list(page):
    page.locator("#run-1").get_by_text("Next").tap()
    page.locator("#run-2").get_by_text("All runs").tap()
    expect(page.locator("nav")).to_be_in_viewport()
    expect(page.locator("nav tr.current")).to_contain_text("Run 2")


def test_the_runs_sort_by_a_figure_with_its_error(page):
    for heading, last in (("Duration", days.HOSTILE), ("Top speed", "Run 2")):
        page.get_by_role("button", name=heading).tap()
        assert page.locator("nav a").last.text_content() == last


def test_a_tapped_pole_is_found_where_it_stands(page, day, tmp_path):
    page.evaluate("player.seek(4.05)")
    settle(page)
    page.locator("#mark").tap()
    tap_at(page.locator("#screen"), 0.1, 0.1)
    page.locator("#undo").tap()
    tap_at(page.locator("#screen"), *days.dot(picture(page.locator("#screen")), 0))
    with page.expect_download() as download:
        page.locator("#save").tap()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    (tap,) = json.loads(path.read_bytes())["taps"]
    pixel = read_fused(day).footage[1].pixels(days.POLE_M[None], 4.0)[0]
    assert (tap["time_s"], tap["x"], tap["y"]) == (5.0, *(pytest.approx(each, abs=1) for each in pixel))
    (gate,) = (gate for gate in analyse(read_fused(day), taps=[path]).gates if gate.source == "taps")
    assert gate.position_enu_m == pytest.approx(days.POLE_M, abs=0.4)


def test_names_stay_text_and_the_page_fits_the_screen(page):
    assert page.locator("#run-1 h2").text_content() == days.HOSTILE
    assert page.locator("h1").text_content() == "Piste <i> é"
    assert page.evaluate("[window.hacked, document.images.length, innerWidth]") == [None, 0, 820]


def test_tables_and_plots_show_without_scripts(browser, address):
    page = browser.new_context(**TABLET, java_script_enabled=False).new_page()
    page.goto(address, timeout=120_000)
    for shown in ("#run-1 video", "#run-1 table", "#run-2 table", "#run-2 .map path.shaded"):
        assert page.locator(shown).first.is_visible()
    assert page.locator("#run-2 .plot").first.locator("path.line").get_attribute("d").count("M") == 2
    assert not page.locator("#player").is_visible()
