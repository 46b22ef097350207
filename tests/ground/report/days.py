"""A short fused day whose videos show the athlete as a green dot, and one unsurveyed pole as a blue one."""

import re
from dataclasses import replace

import cv2
import numpy as np

from skytrail_calibration.rig.model import RigCamera
from skytrail_ground.fusion.folder import write_fused
from tests.ground.sports import lines
from tests.media import write_video

FPS, SECOND_START_S, GAP_S = 10, 10.0, (2.4, 3.0)
HOSTILE = '</script><img src=x onerror="window.hacked=1">{{7*7}} Zoë & <b>'
POLE_M = lines.poles(3)["gate03"]


def runs():
    """75 m at 15 m/s, and then at 12.5 m/s with a gap."""
    slower = lines.weave(np.arange(0, 75, 0.25), start_s=SECOND_START_S)
    return lines.weave(np.arange(0, 75, 0.3)), lines.without(slower, *np.add(GAP_S, SECOND_START_S))


def film(shoot, name, down_m, line):
    """Each camera starts a second before the first run, and stops before the second."""
    eye_m, target_m = lines.ENU_FROM_SLOPE @ (down_m + 15, 30, 12), lines.ENU_FROM_SLOPE @ (down_m, 0, 0)
    (shoot / name).mkdir(parents=True)
    footage = lines.camera(name, eye_m, target_m, shoot / name / "a b.mp4", -1.0, 6.0)
    footage = replace(footage, lens=footage.lens.scaled(640, 360))
    images = []
    for time_s in np.arange(-1, 6, 1 / FPS):
        images.append(image := np.full((360, 640, 3), 90, np.uint8))
        pixels = footage.pixels(np.array([line.position_at(time_s), POLE_M]), time_s)
        for pixel, colour in zip(pixels, [(0, 255, 0), (255, 0, 0)], strict=True):
            if np.isfinite(pixel).all():
                cv2.circle(image, (16 * (pixel - 0.5)).astype(int), 16 * 6, colour, -1, cv2.LINE_AA, 4)
    write_video(footage.path, images, fps=FPS)
    return footage


def store(folder, fused):
    write_fused(folder, replace(fused, rig=replace(fused.rig, cameras={"a": RigCamera("a", lines.LENS)})))


def write_day(folder):
    shoot, (first, second) = folder / "Piste <i> é", runs()
    footage = [film(shoot, "upper", 18, first), film(shoot, "lower", 58, first)]
    marks = lines.poles(2) | {"gate " + HOSTILE: lines.ENU_FROM_SLOPE @ (70, 0, 0)}
    fused = lines.fused_of(first, second, marks=marks, footage=footage, shoot=shoot)
    named = [replace(fused.runs[0], name=HOSTILE), fused.runs[1]]
    store(folder / "fused", replace(fused, runs=named, notes=[HOSTILE]))
    return folder / "fused"


def dot(image, channel):
    """The middle of the dot of one pure colour, as shares of the picture's width and height."""
    rows, columns = np.nonzero(image[..., channel].astype(int) * 2 - image.sum(axis=2, dtype=int) > 150)
    return (columns.mean() + 0.5) / image.shape[1], (rows.mean() + 0.5) / image.shape[0]


def words(path):
    """What a reader sees."""
    shown = re.sub(r"<(script|style).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]*>", " ", shown).split())
