import math
import zipfile

import numpy as np
import pytest
from pydantic import ValidationError

from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail_hil.world import World, WorldSpec, body

STEP_S = 0.05
ALPINE_START = {"latitude_deg": 47.3091, "longitude_deg": 11.4251}


def make(seed=0, **keys):
    return World(WorldSpec.model_validate(keys), seed)


def times(world):
    return np.arange(0, world.duration_s, STEP_S)


def history(world, field):
    return np.array([getattr(world.athlete(time_s), field) for time_s in times(world)])


def assert_is_skied(world):
    """From rest to rest, on the ground, at the speed that it reports and with a human's acceleration."""
    position, velocity = history(world, "position_ned_m"), history(world, "velocity_ned_m_s")
    assert position[0] == pytest.approx([0, 0, 0], abs=0.01)
    assert not velocity[times(world) <= world.start_s].any()
    assert not velocity[times(world) >= world.stop_s].any()
    assert -position[:, 2] == pytest.approx(world.ground.heights_m(position), abs=0.01)
    assert np.gradient(position, STEP_S, axis=0) == pytest.approx(velocity, abs=0.4)
    assert np.linalg.norm(velocity[4:] - velocity[:-4], axis=1).max() / (4 * STEP_S) < 22
    return np.linalg.norm(velocity, axis=1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("discipline", "top_m_s"), [("slalom", 13), ("giant-slalom", 20), ("downhill", 25), ("cruise", 8)]
)
def test_each_discipline_is_skied_at_its_speed(discipline, top_m_s, seed):
    world = make(seed, discipline=discipline)
    speed_m_s = assert_is_skied(world)
    assert speed_m_s.max() == pytest.approx(top_m_s, abs=0.1)
    assert (speed_m_s > 0.95 * top_m_s).sum() * STEP_S > 15
    assert 35 < world.stop_s - world.start_s < 45
    assert (history(world, "tuck").max() > 0.9) == (discipline == "downhill")


def test_the_piste_is_flat_at_both_ends_and_rolls_between():
    world = make()
    slope_deg = np.degrees(np.arctan(np.linalg.norm(world.ground.gradients(world.line_ned_m[:, :2]), axis=1)))
    assert max(slope_deg[0], slope_deg[-1]) < 2
    assert slope_deg[100:-200].mean() == pytest.approx(25, abs=1)
    assert np.ptp(slope_deg[100:-200]) > 4
    assert math.isfinite(world.height_m(1e6, -1e6))
    assert math.isnan(world.height_m(math.nan, 0))


def test_the_skier_leans_towards_each_gate_and_passes_outside_it():
    world = make()
    position, hips = history(world, "position_ned_m"), history(world, "centre_ned_m")
    assert len(world.gates_ned_m) > 15
    for gate in world.gates_ned_m[2:-2]:
        at = np.linalg.norm(position - gate, axis=1).argmin()
        assert 1.3 < np.linalg.norm(position[at] - gate) < 1.8
        assert np.linalg.norm((hips[at] - gate)[:2]) < np.linalg.norm((position[at] - gate)[:2]) - 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_fallen_skier_slides_straight_on_and_lies_still(seed):
    world, upright = make(seed, fall_at=0.5), make(seed)
    assert_is_skied(world)
    before_s = world.fall_s - 0.3
    assert world.athlete(before_s).position_ned_m == pytest.approx(upright.athlete(before_s).position_ned_m)
    falling, lying = world.athlete(world.fall_s), world.athlete(world.duration_s)
    slide_m = (lying.position_ned_m - falling.position_ned_m)[:2]
    assert 18 < np.linalg.norm(slide_m) < 45
    heading = falling.velocity_ned_m_s[:2] / np.linalg.norm(falling.velocity_ned_m_s[:2])
    assert slide_m @ heading / np.linalg.norm(slide_m) > 0.999
    joints = world.joints_ned_m(world.duration_s)[0, : body.SKI_TIP]
    above_m = -joints[:, 2] - world.ground.heights_m(joints)
    assert (above_m > -0.05).all()
    assert (above_m < 0.5).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("discipline", ["slalom", "giant-slalom", "downhill", "cruise"])
def test_a_skier_in_like_colours_crosses_close_without_a_collision(discipline, seed):
    world = make(seed, discipline=discipline, crossing_at=[0.5], bystanders=0)
    athlete, other = np.array([world.positions_ned_m(time_s) for time_s in times(world)]).transpose(1, 0, 2)
    assert 0.8 < np.linalg.norm(other - athlete, axis=1).min() < 2.5
    right = np.array([-math.sin(world.heading_rad), math.cos(world.heading_rad), 0])
    assert abs((other[-1] - other[0]) @ right) > 4
    assert np.abs(np.diff(world.crowd.kits[:, body.Part.JACKET], axis=0)).max() < 60


def test_the_seed_decides_everything():
    first, again, other = make(1), make(1), make(2)
    assert np.array_equal(first.joints_ned_m(20), again.joints_ned_m(20))
    assert np.array_equal(first.trees, again.trees)
    assert first.heading_rad != other.heading_rad
    assert np.abs(first.crowd.kits[0] - other.crowd.kits[0]).max() > 50


@pytest.mark.parametrize("discipline", ["slalom", "downhill"])
@pytest.mark.parametrize("top_speed_m_s", [2, 40])
@pytest.mark.parametrize("slope_deg", [0, 40])
def test_the_extremes_of_a_description_still_give_a_run(discipline, top_speed_m_s, slope_deg):
    events = {"fall_at": 0.9, "crossing_at": [0.1], "groves_at": [0.9], "length_m": 60}
    world = make(
        discipline=discipline,
        top_speed_m_s=top_speed_m_s,
        terrain={"kind": "piste", "slope_deg": slope_deg},
        **events,
    )
    assert all(np.isfinite(world.joints_ned_m(time_s)).all() for time_s in times(world))


@pytest.mark.parametrize(
    "keys", [{"fall_at": 2}, {"speed": 3}, {"terrain": {"kind": "dem"}}, {"wait_s": math.nan}]
)
def test_a_bad_description_is_refused(keys):
    with pytest.raises(ValidationError):
        make(**keys)


def test_real_terrain_has_the_heights_of_its_file(shared):
    rasterio, pyproj = pytest.importorskip("rasterio"), pytest.importorskip("pyproj")
    path = shared / "data/telemetry/alpine_dem/avaAlr.tif"
    world = make(terrain={"kind": "dem", "path": path, **ALPINE_START})
    assert assert_is_skied(world).max() == pytest.approx(20, abs=0.2)
    latitude, longitude, altitude_m = world.origin.geodetic(world.line_ned_m[::50]).T
    with rasterio.open(path) as dem:
        x, y = pyproj.Transformer.from_crs(4326, dem.crs.to_wkt(), always_xy=True).transform(
            longitude, latitude
        )
        assert altitude_m == pytest.approx([value[0] for value in dem.sample(zip(x, y, strict=True))], abs=2)
    assert altitude_m[0] - altitude_m[-1] > 200


def test_a_course_that_leaves_the_terrain_is_refused(shared):
    terrain = {"kind": "dem", "path": shared / "data/telemetry/alpine_dem/avaAlr.tif", **ALPINE_START}
    with pytest.raises(SkytrailError, match="has no heights 0 m down the fall line"):
        make(terrain={**terrain, "longitude_deg": 11.416}, length_m=60)


def test_a_real_recording_gives_its_twelve_descents(shared):
    terrain = {"kind": "recorded", "path": shared / "data/telemetry/ski_gnss/skitracks/example.skiz"}
    assert 17 < assert_is_skied(make(terrain={**terrain, "run": 2})).max() < 22.3
    with pytest.raises(SkytrailError, match="has 12 descents"):
        make(terrain={**terrain, "run": 13})


def write_skiz(path, nodes):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Nodes.csv", nodes)
    return {"kind": "recorded", "path": path}


def test_a_recording_is_skied_along_its_line_at_its_speed(tmp_path):
    frame, second = LocalFrame(46.0, 9.0, 1500.0), np.arange(60)
    fixes = frame.geodetic(np.column_stack([0 * second, 11.5 * second, 3.4 * second]))
    nodes = "".join(f"{t},{lat},{lon},{alt},90,12,5,0\n" for t, (lat, lon, alt) in enumerate(fixes))
    world = make(terrain=write_skiz(tmp_path / "day.skiz", nodes))
    assert np.median(assert_is_skied(world)) == pytest.approx(12, abs=0.1)
    middle = frame.ned(world.origin.geodetic(world.athlete(25).position_ned_m))
    assert middle == pytest.approx([0, middle[1], middle[1] * 3.4 / 11.5], abs=0.3)
    assert not len(world.gates_ned_m)


@pytest.mark.parametrize(
    ("nodes", "cause"), [("0,46,9,1500,90,12,5,0\n", "has 0 descents"), ("a,b\n", "not a Ski Tracks file")]
)
def test_a_bad_recording_is_refused(tmp_path, nodes, cause):
    with pytest.raises(SkytrailError, match=cause):
        make(terrain=write_skiz(tmp_path / "day.skiz", nodes))
