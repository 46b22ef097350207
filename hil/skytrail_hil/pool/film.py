"""Pictures of a race, in layers: what is under the water, its surface and foam, and all that is above it."""

from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from skytrail.arrays import Floats, Image, compiled
from skytrail.record.video_file import VideoFile
from skytrail_hil.pool import figure
from skytrail_hil.pool.boxes import clarity
from skytrail_hil.pool.hall import build_hall, colour
from skytrail_hil.pool.race import SIZE_PX, Race
from skytrail_hil.render import solids
from skytrail_hil.render.look import fractal
from skytrail_hil.render.renderer import NOISE_LEVELS
from skytrail_hil.render.snow import NODE_PX
from skytrail_hil.world.sight import discs

_EXPOSURE_S = 1 / 100
_CELL_M, _RIPPLE_SIDE = 0.08, 512
_TICK_S, _FOAM_TICKS, _DROP_TICKS = 0.04, 50, 14
"""White water is made at each tick. Foam lasts two seconds, and a drop half of one."""
_DROPS = 3
_NO_CREST_M = np.full((SIZE_PX[1] // NODE_PX + 2, SIZE_PX[0] // NODE_PX + 2), 1e6)
_NO_NEEDLES = np.zeros((solids.NEEDLES_SIDE,) * 2, np.float32)


def film(path: Path, race: Race, times_s: Floats, fps: float) -> None:
    renderer = PoolRenderer(race)
    with closing(VideoFile(path, fps)) as video:
        for time_s in times_s.tolist():
            video.add(renderer.frame(time_s), time_s)


class PoolRenderer:
    def __init__(self, race: Race) -> None:
        self._race, self._rng = race, np.random.default_rng([race.seed, 2])
        rng = self._rng
        self._hall = build_hall(race, rng)
        self._ripples = fractal(_RIPPLE_SIDE, 1.1, rng)
        self._noise = np.asarray(rng.normal(128.5, NOISE_LEVELS, SIZE_PX[::-1]), np.uint8)[..., None].repeat(
            3, axis=2
        )
        self._glare, self._light_bgr = (
            rng.uniform(0.5, 2.5),
            rng.uniform(0.7, 1.08) * rng.uniform(0.94, 1.06, 3),
        )
        to_light = np.array([*rng.normal(0, 0.5, 2), -1])
        self._to_light = to_light / np.linalg.norm(to_light) @ race.pose.ned_from_camera
        self._swimmers_bgr, self._officials_bgr = _kits(race, rng)
        self._stirred = _stirring(race)
        self._throws_m_s = rng.normal((0, 0, -1.7), (0.6, 0.6, 0.7), (len(self._stirred), _DROPS, 3))

    def frame(self, time_s: float) -> Image:
        race, hall, times_s = self._race, self._hall, np.array([time_s, time_s - _EXPOSURE_S])
        swimmers, before = (figure.limbs(joints) for joints in race.swimmers_at(times_s))
        moved_m, image = (swimmers - before)[:, 0, :3], hall.picture.copy()
        under = _portion(swimmers, 1)
        contrast = 0.8 * clarity(under[..., 2].mean(axis=1, keepdims=True) / 2)
        faded_bgr = hall.water_bgr + contrast * (self._swimmers_bgr * (1, 1, 0.8) - hall.water_bgr)
        self._paint(image, race.refracted(under), faded_bgr, moved_m)
        foam, drops = self._white_water(time_s)
        _paint_surface(image, image.copy(), hall.surface, self._ripples, foam, time_s, self._glare)
        officials = figure.limbs(race.officials_at(times_s[:1])[0])
        self._paint(
            image,
            np.concatenate([_portion(swimmers, -1), officials, hall.fittings, drops]),
            np.concatenate(
                [self._swimmers_bgr, self._officials_bgr, hall.paints, np.full((len(drops), 3), 400)]
            ),
            moved_m,
        )
        lit, noise = (
            cv2.transform(image, np.diag(self._light_bgr)),
            np.roll(self._noise, 3 * self._rng.integers(99_999)),
        )
        return np.asarray(cv2.addWeighted(lit, 1.0, noise, 1.0, -128.0), np.uint8)

    def _paint(self, image: Image, capsules: Floats, paints_bgr: Floats, moved_m: Floats) -> None:
        """`moved_m` is how far the first of them go during the exposure."""
        camera, pose, before = self._race.camera, self._race.pose, capsules[:, 0].copy()
        before[: len(moved_m), :3] -= moved_m
        shown = capsules[..., 3].max(axis=1) > 1e-3
        strokes = discs(camera, pose, capsules[shown].reshape(-1, 4)).reshape(-1, 2, 4)
        blurs_px = strokes[:, 0, :2] - discs(camera, pose, before[shown])[:, :2]
        paints = np.column_stack([paints_bgr[shown], np.zeros(len(strokes))])
        solids.paint_solids(image, strokes, blurs_px, paints, self._to_light, _NO_CREST_M, _NO_NEEDLES)

    def _white_water(self, time_s: float) -> tuple[Floats, Floats]:
        """A map of the foam, and the drops in the air."""
        race, stirred_s = self._race, self._stirred[:, 0]
        first, flying, end = stirred_s.searchsorted(
            time_s - _TICK_S * np.array([_FOAM_TICKS, _DROP_TICKS, 0])
        )
        born_s, north_m, east_m, force = self._stirred[first:end].T
        ages_s = time_s - born_s
        foam = np.zeros((int(race.length_m / _CELL_M) + 1, int(race.width_m / _CELL_M) + 1), np.float32)
        places_m = (
            np.column_stack([north_m, east_m]) + 0.25 * self._throws_m_s[first:end, 0, :2] * ages_s[:, None]
        )
        cells = (places_m / _CELL_M).astype(int).clip(0, np.subtract(foam.shape, 1))
        np.add.at(foam, tuple(cells.T), 4 * force * np.exp(-ages_s / 0.55))
        ages_s, force = ages_s[flying - first :, None, None], force[flying - first :, None, None]
        thrown_m = (
            self._throws_m_s[flying:end] * np.minimum(0.5 + force, 1.6) * ages_s + (0, 0, 4.9) * ages_s**2
        )
        drops = np.empty((end - flying, _DROPS, 4))
        drops[..., :3] = thrown_m + self._stirred[flying:end, None, 1:] * (1, 1, 0)
        drops[..., 3] = 0.035 * np.minimum(force[..., 0], 1.3) * (drops[..., 2] < 0)
        return np.asarray(cv2.GaussianBlur(foam, (0, 0), 2), np.float32), drops.reshape(-1, 1, 4).repeat(
            2, axis=1
        )


def _kits(race: Race, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The colour of each limb of the swimmers, who dress much alike, and of the officials."""

    def skin() -> Floats:
        return colour(rng, (0.04, 0.08), (0.3, 0.55), (0.35, 0.95))

    has_tops, swimmers, officials = rng.random() < 0.5, [], []
    for _ in race.swimmers:
        own, suit = skin(), colour(rng, (0, 1), (0.3, 1), (0.05, rng.choice([0.2, 0.7])))
        cap = colour(rng, (0, 1), (0, 1), (0.1, 1))
        swimmers.append(np.array([cap, suit if has_tops else own, own, suit, own])[figure.LIMB_PARTS])
    shirt, trousers = colour(rng, (0, 1), (0, 0.5), (0.7, 1)), colour(rng, (0, 1), (0, 0.5), (0.1, 1))
    for _ in race.officials_at(np.zeros(1))[0]:
        own = skin()
        officials.append(np.array([0.7 * own, shirt, own, trousers, trousers])[figure.LIMB_PARTS])
    return np.concatenate(swimmers), np.concatenate(officials)


def _stirring(race: Race) -> Floats:
    """Rows of time, north, east and force: a joint that moves through the surface makes white water."""
    times_s = np.arange(0, race.duration_s, _TICK_S)
    joints = race.swimmers_at(times_s)
    spray = np.column_stack([one.spray(times_s) for one in race.swimmers.values()])
    speeds_m_s = np.linalg.norm(np.gradient(joints[..., :3], _TICK_S, axis=0), axis=-1)
    force = (
        np.minimum(speeds_m_s / 4, 1.5) ** 2
        * (0.1 + spray[..., None])
        * (np.abs(joints[..., 2] - 0.05) < 0.2)
    )
    is_stirred = force > 0.03
    return np.column_stack([times_s[is_stirred.nonzero()[0]], joints[is_stirred, :2], force[is_stirred]])


def _portion(capsules: Floats, side: int) -> Floats:
    """What there is of capsules under the water (1) or above it (-1). The rest have no radius."""
    reach_m = side * capsules[..., 2:3] + capsules[..., 3:]
    gain_m = reach_m[:, ::-1] - reach_m
    along = (np.maximum(-reach_m, 0) / np.maximum(gain_m, 1e-6)).clip(0, 1)
    cut = capsules + along * (capsules[:, ::-1] - capsules)
    cut[..., 3] = np.clip((side * cut[..., 2] + cut[..., 3]) / 2 + 1e-4, 1e-4, cut[..., 3])
    cut[..., 2] = side * np.maximum(side * cut[..., 2], cut[..., 3])
    return np.asarray(cut)


@compiled
def _paint_surface(
    image: Image, below: Image, surface: Floats, ripples: Floats, foam: Floats, time_s: float, glare: float
) -> None:
    """Two trains of ripples cross. They bend the view of what is below, and catch the light."""
    height, width = image.shape[:2]
    wrap, drift = _RIPPLE_SIDE - 1, 7 * time_s
    for y in range(height):
        for x in range(width):
            pixel_m = surface[y, x, 2]
            if pixel_m <= 0:
                continue
            north, east = surface[y, x, 0] / _CELL_M, surface[y, x, 1] / _CELL_M
            first = ripples[int(north + drift) & wrap, int(east + 0.4 * drift) & wrap]
            second = ripples[int(1.3 * east + drift) & wrap, int(0.3 * drift - 1.3 * north + 4096) & wrap]
            white = foam[int(north), int(east)]
            bend_px = (0.025 + 0.1 * min(white, 0.5)) / pixel_m
            row = min(max(int(y + 0.5 + 0.5 * bend_px * first), 0), height - 1)
            column = min(max(int(x + 0.5 + bend_px * second), 0), width - 1)
            if surface[row, column, 2] <= 0:
                row, column = y, x
            glint = glare * (surface[y, x, 3] + 0.03) * max(first + second, 0.0) ** 2 * 0.25
            cover = min(glint + white * max(1.6 + 0.7 * (first - second), 0.0), 0.92)
            shade = (1 - cover) * (1 + 0.035 * (first + second))
            for channel in range(3):
                image[y, x, channel] = min(int(below[row, column, channel] * shade + 248 * cover), 255)
