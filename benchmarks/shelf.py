"""Joint errors on Shelf, through `skytrail fuse`.

    python benchmarks/shelf.py DATA/multiview/shelf

Shelf gives OpenPose's loose joints. They are grouped into people here, one picture at a time, and written as
a shoot with no ids. Finding the people, matching them across views and triangulating are the product's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail.team.keypoints import write_keypoints
from skytrail.team.mot import write_tracks
from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.rig.model import Rig, RigCamera
from skytrail_ground.pose.joints import read_joints

FPS = 25
PAIRS = (
    "1-8 9-10 10-11 8-9 8-12 12-13 13-14 1-2 2-3 3-4 2-17 1-5 5-6 6-7 5-18 1-0 0-15 0-16 15-17 16-18 14-19 "
    "19-20 14-21 11-22 22-23 11-24"
)
LIMBS = [tuple(map(int, pair.split("-"))) for pair in PAIRS.split()]
COCO_FROM_BODY_25 = [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]
TRUTH_FROM_COCO = [16, 14, 12, 11, 13, 15, 10, 8, 6, 5, 7, 9]
PARTS = np.array([(0, 1), (1, 2), (3, 4), (4, 5), (6, 7), (7, 8), (9, 10), (10, 11)])
"""The eight of arms and legs. COCO has neither the neck nor the top of the head."""
LEAST_LIMB_SCORE, FEWEST_JOINTS, SAME_PERSON_M = 0.1, 5, 0.5


def pictures(path, size):
    """For each frame, every joint's candidates, and every limb's scores."""
    tokens = map(float, path.read_text().split())

    def take(*shape):
        return np.fromiter(islice(tokens, int(np.prod(shape))), float).reshape(shape)

    for _ in range(int(take(2)[1])):
        joints = [take(3, int(next(tokens))).T * (size[0] - 1, size[1] - 1, 1) for _ in range(25)]
        yield joints, [take(len(joints[a]), len(joints[b])) for a, b in LIMBS]


def people_in(joints, limbs):
    """Limbs join their ends into people, best first, as long as nobody gets a joint twice."""
    owner = {(joint, at): {joint: at} for joint, found in enumerate(joints) for at in range(len(found))}
    links = [
        (scores[i, j], (a, i), (b, j))
        for (a, b), scores in zip(LIMBS, limbs, strict=True)
        for i, j in np.argwhere(scores > LEAST_LIMB_SCORE).tolist()
    ]
    for _, a, b in sorted(links, reverse=True):
        if not owner[a].keys() & owner[b].keys():
            person = owner[a] | owner[b]
            owner.update(dict.fromkeys(person.items(), person))
    for person in {id(person): person for person in owner.values()}.values():
        # OpenPose counts from the middle of the first pixel.
        pose = np.array(
            [joints[j][person[j]] + (0.5, 0.5, 0) if j in person else (0, 0, 0) for j in range(25)]
        )
        if np.count_nonzero(pose[COCO_FROM_BODY_25, 2]) >= FEWEST_JOINTS:
            yield pose.clip(None, (np.inf, np.inf, 1))


def box_round(pose):
    """As a detector's, which takes in the top of the head and the flesh."""
    seen = pose[pose[:, 2] > 0]
    low, size = seen[:, :2].min(axis=0), np.ptp(seen[:, :2], axis=0)
    low, size = low - size.max() * np.array([0.04, 0.07]), size + size.max() * 0.08
    return [*low, *size, min(seen[:, 2].mean() + 0.2, 1)]


def write_shoot(data, shoot, repeats=1):
    cameras = {}
    for number, given in json.loads((data / "calibration.json").read_text()).items():
        k, turn_shift, name = (
            np.reshape(given["K"], (3, 3)),
            np.reshape(given["RT"], (3, 4)),
            f"camera{number}",
        )
        lens = Camera(*given["imgSize"], k[0, 0], k[1, 1], k[0, 2] + 0.5, k[1, 2] + 0.5)
        u, _, v = np.linalg.svd(turn_shift[:, :3].T)
        cameras[name] = RigCamera(name, lens, -u @ v @ turn_shift[:, 3], (u @ v)[:, [2, 0, 1]])
        (folder := shoot / name).mkdir(parents=True)
        write_camera(lens, folder / "camera.yaml")
        (folder / "seqinfo.ini").write_text(f"[Sequence]\nframeRate={FPS}\n")
        found = [
            list(people_in(*each)) for each in pictures(data / f"detection/{number}.txt", given["imgSize"])
        ]
        looped = [people for lap in range(repeats) for people in found[:: (-1) ** lap]]
        seen = [(frame, pose) for frame, people in enumerate(looped, 1) for pose in people]
        with (folder / "tracks.txt").open("w") as file:
            write_tracks(file, np.array([[frame, -1, *box_round(pose)] for frame, pose in seen]))
        with (folder / "keypoints.csv").open("w") as file:
            poses = np.array([pose[COCO_FROM_BODY_25] for _, pose in seen])
            write_keypoints(file, [frame for frame, _ in seen], np.full(len(seen), -1), poses)
    write_rig(Rig(cameras), shoot / "rig.toml")


def truths(data):
    """For each frame, people x 12 joints x 3."""
    tokens = map(float, (data / "gt.txt").read_text().split())
    joints, frames = int(next(tokens)), int(next(tokens))
    for _ in range(frames):
        people = [np.fromiter(islice(tokens, 1 + 4 * joints), float)[1:] for _ in range(int(next(tokens)))]
        rows = np.reshape(people, (-1, 4, joints)).swapaxes(1, 2)[:, :12]
        yield np.where(rows[..., 3:] > 0, rows[..., :3], np.nan)


def paired(data, fused):
    """Every true pose, and the fused one that stands for it, which is NaN if there is none."""
    athletes = read_joints(fused / "joints.csv").values()
    for frame, true_m in enumerate(truths(data)):
        now = [each.position_m[np.abs(each.time_s - frame / FPS) < 0.01] for each in athletes]
        found_m, own_m = np.concatenate(now)[:, TRUTH_FROM_COCO], np.full(true_m.shape, np.nan)
        apart_m = np.ma.masked_invalid(np.linalg.norm(true_m[:, None] - found_m, axis=3)).mean(axis=2)
        apart_m = np.ma.filled(apart_m, 9.0).clip(max=1)
        for true, found in zip(*linear_sum_assignment(apart_m), strict=True):
            if apart_m[true, found] < SAME_PERSON_M:
                own_m[true] = found_m[found]
        yield from zip(true_m, own_m, strict=True)


def scores(data, fused):
    true_m, found_m = np.array(list(paired(data, fused))).swapaxes(0, 1)
    errors_m = np.linalg.norm(found_m - true_m, axis=2)
    lengths_m = np.linalg.norm(true_m[:, PARTS[:, 0]] - true_m[:, PARTS[:, 1]], axis=2)
    return {
        "true poses": len(true_m),
        "covered": np.isfinite(errors_m).any(axis=1).sum(),
        "joints given, %": 100 * np.isfinite(errors_m).sum() / np.isfinite(true_m[..., 0]).sum(),
        "mean error, mm": 1000 * np.nanmean(errors_m),
        "median error, mm": 1000 * np.nanmedian(errors_m),
        "PCP, %": 100 * np.mean(errors_m[:, PARTS].mean(axis=2) <= lengths_m / 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--repeats", type=int, default=1, help="Play it back and forth, to time a long shoot."
    )
    data, repeats = vars(parser.parse_args()).values()
    with tempfile.TemporaryDirectory() as name:
        shoot, fused = Path(name, "shoot"), Path(name, "fused")
        write_shoot(data, shoot, repeats)
        command = [Path(sys.executable).with_name("skytrail"), "fuse", shoot, "--rig", shoot / "rig.toml"]
        for title, option in (("without", "--no-poses"), ("with", "--overwrite")):
            child = subprocess.Popen(
                [*command, "--sport", "team", "--out", fused, option], stdout=subprocess.DEVNULL
            )
            _, status, used = os.wait4(child.pid, 0)
            assert not status
            print(f"{title} joints: {used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1e3:.0f} MB")
        for title, value in scores(data, fused).items():
            print(f"{title:18} {value:.4g}")


if __name__ == "__main__":
    main()
