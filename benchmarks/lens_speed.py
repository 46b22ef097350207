"""`calibrate lens` beside OpenCV's sample and aniposelib: from files to a lens, after imports.

python benchmarks/lens_speed.py SHARED [--anipose PYTHON]

PYTHON is that of an environment with aniposelib and opencv-contrib-python 4; its chessboards fail on 5. The
clock is the processor's, summed over threads.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

SETS = {
    "chessboard, 13 at 640x480": ("opencv_chessboard/left*.jpg", (9, 6), None),
    "fisheye, 15 at 960x600": ("fisheye_stereo/right*.jpg", (9, 6), None),
    "chessboard, 7 at 1088x1920": ("pose2sim_demo/calibration/intrinsics/*02*/*.jpg", (4, 7), None),
    "ChArUco, 21 at 1280x1024": ("anipose_charuco/back/*.jpg", (8, 11), 18.75 / 24),
}
VIDEO = "video, 10 s at 1440x1080"
SAMPLE_EVERY = 10
"""Of a video, OpenCV's sample is given only every tenth frame. aniposelib makes its own choice."""


def skytrail(paths, size, marker, fisheye):
    from skytrail_calibration.lens.board import Board
    from skytrail_calibration.lens.calibrate import fit_lens
    from skytrail_calibration.lens.verdict import judge
    from skytrail_calibration.lens.views import gather_views

    fit = fit_lens(gather_views(paths, Board(*size, 1.0, marker)), None)
    return fit.lens[0], judge(fit).rms_px


def opencv(paths, size, marker, fisheye):
    """The steps and settings of samples/python/calibrate.py, told which model to use."""
    flat = np.pad(np.indices(size).T.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    if marker:
        board = cv2.aruco.CharucoBoard(
            size, 1.0, marker, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
        )
        detector = cv2.aruco.CharucoDetector(board)
    views = []
    for grey in greys(paths):
        if marker:
            views.append(board.matchImagePoints(*detector.detectBoard(grey)[:2]))
        elif (found := cv2.findChessboardCorners(grey, size))[0]:
            views.append((flat, cv2.cornerSubPix(grey, found[1], (5, 5), (-1, -1), (3, 30, 0.1))))
    points, pixels = zip(*views, strict=True)
    rms_px, matrix, *_ = cv2.calibrateCamera(points, pixels, grey.shape[::-1], None, None)
    if fisheye:
        shaped = (
            [each.reshape(1, len(each), -1).astype(float) for each in part] for part in (points, pixels)
        )
        flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_RECOMPUTE_EXTRINSIC | cv2.CALIB_FIX_SKEW
        rms_px, matrix, *_ = cv2.fisheye.calibrate(
            *shaped, grey.shape[::-1], matrix, np.zeros(4), flags=flags
        )
    return matrix[0, 0], rms_px


def anipose(paths, size, marker, fisheye):
    """Its detector and its first lens. It refines lenses only within a rig, which is left out of its time."""
    from aniposelib.boards import CharucoBoard, Checkerboard

    board = CharucoBoard(*size, 1.0, marker, 4, 1000) if marker else Checkerboard(*size, 1.0)
    if paths[0].suffix == ".mp4":
        rows = board.detect_video(str(paths[0]))
    else:
        found = [board.detect_image(grey) for grey in greys(paths)]
        rows = [
            {"corners": corners, "ids": ids} for corners, ids in found if corners is not None and len(corners)
        ]
    points, pixels = board.get_all_calibration_points(board.fill_points_rows(rows))
    return cv2.initCameraMatrix2D(points, pixels, next(greys(paths)).shape[::-1])[0, 0], np.nan


def greys(paths):
    if paths[0].suffix != ".mp4":
        yield from (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
        return
    video = cv2.VideoCapture(str(paths[0]))
    while all(video.grab() for _ in range(SAMPLE_EVERY)):
        yield cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2GRAY)


def write_video(stills, path):
    """Each still drifts by for a moment, enlarged."""
    from skytrail.record.video_file import VideoFile

    with contextlib.closing(VideoFile(path, 30)) as video:
        for at in range(300):
            still = cv2.imread(str(stills[at * len(stills) // 300]))
            move = np.array([[2.25, 0, at % 23 / 8], [0, 2.25, 0]])
            video.add(cv2.warpAffine(still, move, (1440, 1080)), at / 30)


def measure(method, data, video):
    cv2.setNumThreads(1)
    jobs = {name: (sorted(data.glob(pattern)), *board) for name, (pattern, *board) in SETS.items()}
    results = {}
    for name, job in (jobs | {VIDEO: ([video], (9, 6), None)}).items():
        times_s = []
        for _ in range(1 if name == VIDEO else 3):
            started_s = time.process_time()
            with contextlib.redirect_stdout(io.StringIO()):
                focal_px, rms_px = method(*job, "fisheye" in name)
            times_s.append(time.process_time() - started_s)
        results[name] = (min(times_s), float(focal_px), float(rms_px))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--anipose", metavar="PYTHON")
    parser.add_argument("--as-anipose", type=Path, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    data = asked.shared / "data/calibration"
    if asked.as_anipose:
        json.dump(measure(anipose, data, asked.as_anipose), sys.stdout)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_video(sorted(data.glob("opencv_chessboard/left*.jpg")), video := Path(folder, "board.mp4"))
        results = {method.__name__: measure(method, data, video) for method in (skytrail, opencv)}
        if asked.anipose:
            command = [asked.anipose, __file__, asked.shared, "--as-anipose", video]
            results["aniposelib"] = json.loads(subprocess.check_output(command))
    for name, (ours_s, _, _) in results["skytrail"].items():
        print(name)
        for method, result in results.items():
            time_s, focal_px, rms_px = result[name]
            print(
                f"  {method:<11}{time_s * 1000:7.0f} ms {time_s / ours_s:5.1f}x",
                f"  f {focal_px:7.1f}  RMS {rms_px:.3f}",
            )


if __name__ == "__main__":
    main()
