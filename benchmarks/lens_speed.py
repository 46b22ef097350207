"""`skytrail calibrate lens` beside OpenCV's sample and aniposelib: wall time of the whole process.

python benchmarks/lens_speed.py SHARED [--anipose PYTHON] [--media DIR]

PYTHON is that of an environment with aniposelib and opencv-contrib-python 4; its chessboards fail on 5. The
photos and videos are made from the small chessboards, and DIR keeps them for the next run.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from multiprocessing.dummy import Pool
from pathlib import Path

import cv2
import numpy as np

SETS = {
    "chessboard, 13 at 640x480": ("opencv_chessboard/left*.jpg", (9, 6), None),
    "fisheye, 15 at 960x600": ("fisheye_stereo/right*.jpg", (9, 6), None),
    "chessboard, 7 at 1088x1920": ("pose2sim_demo/calibration/intrinsics/*02*/*.jpg", (4, 7), None),
    "ChArUco, 21 at 1280x1024": ("anipose_charuco/back/*.jpg", (8, 11), 18.75 / 24),
}
VIDEOS_S = (10, 45)
SAMPLE_EVERY = 10
"""Of a video, OpenCV's sample is given only every tenth frame. aniposelib makes its own choice."""


def opencv(paths, size, marker, fisheye):
    """The steps, settings and four threads of samples/python/calibrate.py, told which model to use."""
    flat = np.pad(np.indices(size).T.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    if marker:
        board = cv2.aruco.CharucoBoard(
            size, 1.0, marker, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
        )
        detector = cv2.aruco.CharucoDetector(board)

    def look(grey):
        if marker:
            return grey.shape, board.matchImagePoints(*detector.detectBoard(grey)[:2])
        is_found, found = cv2.findChessboardCorners(grey, size)
        return grey.shape, is_found and (flat, cv2.cornerSubPix(grey, found, (5, 5), (-1, -1), (3, 30, 0.1)))

    with Pool(4) as pool:
        if paths[0].suffix == ".mp4":
            looks = list(pool.imap(look, greys(paths)))
        else:
            looks = pool.map(lambda path: look(*greys([path])), paths)
    views, picture = [view for _, view in looks if view], looks[0][0][::-1]
    points, pixels = zip(*views, strict=True)
    rms_px, matrix, *_ = cv2.calibrateCamera(points, pixels, picture, None, None)
    if fisheye:
        shaped = (
            [each.reshape(1, len(each), -1).astype(float) for each in part] for part in (points, pixels)
        )
        flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_RECOMPUTE_EXTRINSIC | cv2.CALIB_FIX_SKEW
        rms_px, matrix, *_ = cv2.fisheye.calibrate(*shaped, picture, matrix, np.zeros(4), flags=flags)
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


def enlarged(still, width, height, shift_px=0.0):
    scale = height / still.shape[0]
    return cv2.warpAffine(still, np.array([[scale, 0, shift_px], [0, scale, 0]]), (width, height))


def write_video(stills, path, seconds):
    """Each still drifts by for a moment. As in a phone, there is a key frame each second."""
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "superfast", "g": "30", "bf": "0"})
        stream.width, stream.height = 1440, 1080
        for at in range(30 * seconds):
            image = enlarged(stills[at * len(stills) // (30 * seconds)], 1440, 1080, at % 23 / 8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode(None))


def made_sets(data, media):
    stills = list(greys(sorted(data.glob("opencv_chessboard/left*.jpg"))))
    photos = [media / f"photo{at}.jpg" for at in range(len(stills))]
    videos = {seconds: media / f"board{seconds}.mp4" for seconds in VIDEOS_S}
    if not (media / "done").exists():
        media.mkdir(parents=True, exist_ok=True)
        for path, still in zip(photos, stills, strict=True):
            cv2.imwrite(str(path), cv2.cvtColor(enlarged(still, 4000, 3000), cv2.COLOR_GRAY2BGR))
        for seconds, path in videos.items():
            write_video(stills, path, seconds)
        (media / "done").touch()
    named = {f"video, {seconds} s at 1440x1080": [path] for seconds, path in videos.items()}
    return {
        name: (paths, (9, 6), None) for name, paths in ({"photos, 13 at 4000x3000": photos} | named).items()
    }


def timed(command):
    """The best of three, or one run if it is slow."""
    times_s = []
    while len(times_s) < 3 and sum(times_s) < 4:
        started_s = time.perf_counter()
        output = subprocess.check_output(list(map(str, command)), text=True, stderr=subprocess.DEVNULL)
        times_s.append(time.perf_counter() - started_s)
    return min(times_s), *(
        float(re.search(rf"{word} ([\w.]+)", output)[1]) for word in ("focal length", "RMS")
    )


def commands(name, paths, size, marker, out, anipose_python):
    options = [
        "--board",
        "{}x{}".format(*size),
        "--square-mm",
        1,
        *(["--marker-mm", marker] if marker else []),
    ]
    skytrail = Path(sys.executable).with_name("skytrail")
    yield "skytrail", [skytrail, "calibrate", "lens", *paths, *options, "--out", out, "--overwrite"]
    job = json.dumps([list(map(str, paths)), size, marker, "fisheye" in name])
    for peer, python in (("opencv", sys.executable), ("anipose", anipose_python)):
        if python:
            yield peer, [python, __file__, ".", "--as-peer", peer, job]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--anipose", metavar="PYTHON")
    parser.add_argument("--media", metavar="DIR", type=Path)
    parser.add_argument("--as-peer", nargs=2, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.as_peer:
        peer, (paths, size, *rest) = asked.as_peer[0], json.loads(asked.as_peer[1])
        found = {"opencv": opencv, "anipose": anipose}[peer](list(map(Path, paths)), tuple(size), *rest)
        print("focal length {} RMS {}".format(*found))
        return
    data = asked.shared / "data/calibration"
    with tempfile.TemporaryDirectory() as folder:
        jobs = {name: (sorted(data.glob(pattern)), *board) for name, (pattern, *board) in SETS.items()}
        for name, job in (jobs | made_sets(data, asked.media or Path(folder))).items():
            print(name)
            ours_s = None
            for method, command in commands(name, *job, Path(folder, "camera.yaml"), asked.anipose):
                time_s, focal_px, rms_px = timed(command)
                ours_s = ours_s or time_s
                figures = f"{time_s:6.2f} s {time_s / ours_s:5.1f}x   f {focal_px:7.1f}  RMS {rms_px:.3f}"
                print(f"  {method:<11}{figures}", flush=True)


if __name__ == "__main__":
    main()
