"""The peers' jobs, for `make bench`: python bench_peers.py FUNCTION ARGUMENT...

The whole process is timed, so each imports only what it needs. They write in the working folder.
"""

import shutil
import sys
from pathlib import Path

SAMPLE_EVERY = 10
"""Of a video, OpenCV's sample is given only every tenth frame."""


def _openvino_yolo(folder):
    from skytrail.detect.runtimes import import_openvino

    import_openvino()  # Without its converter, which reports its use over the network.
    from ultralytics import YOLO

    return YOLO(Path(folder, "peer_openvino_model"), task="detect")


def _people(**more):
    return {"stream": True, "classes": [0], "verbose": False, "project": Path.cwd(), **more}


def track(model, video, save=False):
    for _ in _openvino_yolo(model).track(video, tracker="bytetrack.yaml", **_people(save=bool(save))):
        pass


def label(model, video):
    import cv2

    for number, found in enumerate(_openvino_yolo(model).predict(video, **_people(vid_stride=30))):
        cv2.imwrite(f"{number}.jpg", found.orig_img)
        found.save_txt(f"{number}.txt")


def frames_of(detections):
    import numpy as np

    rows = np.loadtxt(detections, delimiter=",")
    return np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)


def sort(detections):
    """The quickest of the trackers in team_peers.py. It writes nothing."""
    import supervision
    import trackers

    tracker = trackers.SORTTracker(frame_rate=25)
    for rows in frames_of(detections):
        tracker.update(supervision.Detections(supervision.xywh_to_xyxy(rows[:, 2:6]), confidence=rows[:, 6]))


def optimise(sampler, trials):
    import optuna

    def cost(trial):
        return sum((trial.suggest_float(f"x{at}", 0, 1) - at / 13) ** 2 for at in range(10))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study(sampler=sampler).optimize(cost, n_trials=int(trials))


def tpe(trials):
    import optuna

    optimise(optuna.samplers.TPESampler(seed=0), trials)


def trackeval(sequence):
    import trackeval as te

    sequence = Path(sequence)
    Path("ours/data").mkdir(parents=True)
    Path(f"ours/data/{sequence.name}.txt").symlink_to(sequence / "tracks.txt")
    folders = {"GT_FOLDER": str(sequence.parent), "TRACKERS_FOLDER": ".", "SKIP_SPLIT_FOL": True}
    dataset = te.datasets.MotChallenge2DBox(folders | {"SEQ_INFO": {sequence.name: None}})
    evaluator = te.Evaluator({"PLOT_CURVES": False, "OUTPUT_DETAILED": False, "LOG_ON_ERROR": None})
    evaluator.evaluate([dataset], [te.metrics.HOTA(), te.metrics.CLEAR(), te.metrics.Identity()])


def _forget_scans(yaml):
    for cache in Path(yaml).parent.glob("labels/*.cache"):
        cache.unlink()


def scan(yaml):
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset

    data = check_det_dataset(yaml)
    for split in filter(data.get, ("train", "val", "test")):
        YOLODataset(data[split], data=data, augment=False)
    _forget_scans(yaml)


def convert_coco(source):
    """It writes the labels only, and opens no picture."""
    from ultralytics.data import converter

    converter.convert_coco(f"{source}/annotations", "out", cls91to80=False)


def supervision(source):
    import supervision as sv

    dataset = sv.DetectionDataset.from_coco(
        f"{source}/images", f"{source}/annotations/instances_default.json"
    )
    dataset.as_yolo("images", "labels", "data.yaml")


def export(weights):
    from ultralytics import YOLO

    YOLO(shutil.copyfile(weights, "weights.pt")).export(format="onnx", imgsz=128)


def train(weights, yaml, epochs):
    from ultralytics import YOLO

    yolo = YOLO(shutil.copyfile(weights, "weights.pt"))
    # It has no mixed precision on the CPU.
    same = {"epochs": int(epochs), "imgsz": 128, "batch": 32, "device": "cpu", "amp": False}
    yolo.train(data=yaml, project=Path.cwd(), plots=False, cache="ram", **same)
    yolo.export(format="onnx", imgsz=128)
    _forget_scans(yaml)


def _greys(path):
    import cv2

    if path.suffix != ".mp4":
        yield cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        return
    video = cv2.VideoCapture(str(path))
    while all(video.grab() for _ in range(SAMPLE_EVERY)):
        yield cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2GRAY)


def opencv_lens(pictures, board, marker_mm=0):
    """The steps, settings and four threads of samples/python/calibrate.py. A square is 24 mm."""
    from multiprocessing.dummy import Pool

    import cv2
    import numpy as np

    pictures, size = Path(pictures), tuple(map(int, board.split("x")))
    flat = np.pad(np.indices(size).T.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    if marker_mm:
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
        charuco = cv2.aruco.CharucoBoard(size, 24.0, float(marker_mm), markers)
        detector = cv2.aruco.CharucoDetector(charuco)

    def look(grey):
        if marker_mm:
            return grey.shape, charuco.matchImagePoints(*detector.detectBoard(grey)[:2])
        is_found, found = cv2.findChessboardCorners(grey, size)
        return grey.shape, is_found and (flat, cv2.cornerSubPix(grey, found, (5, 5), (-1, -1), (3, 30, 0.1)))

    with Pool(4) as pool:
        if pictures.is_dir():
            looks = pool.map(lambda path: look(*_greys(path)), pictures.iterdir())
        else:
            looks = list(pool.imap(look, _greys(pictures)))
    points, pixels = zip(*(view for _, view in looks if view), strict=True)
    print(cv2.calibrateCamera(points, pixels, looks[0][0][::-1], None, None)[:2])


def anipose_lens(pictures, board, marker_mm=0):
    """Its detector and its first lens. It refines lenses only within a rig, which is left out of its time."""
    import cv2
    from aniposelib.boards import CharucoBoard, Checkerboard

    size, rows = map(int, board.split("x")), []
    board = CharucoBoard(*size, 24.0, float(marker_mm), 4, 1000) if marker_mm else Checkerboard(*size, 24.0)
    for path in Path(pictures).iterdir():
        corners, ids = board.detect_image(grey := next(_greys(path)))
        rows += [{"corners": corners, "ids": ids}] if corners is not None and len(corners) else []
    points, pixels = board.get_all_calibration_points(board.fill_points_rows(rows))
    print(cv2.initCameraMatrix2D(points, pixels, grey.shape[::-1]))


def triangulate(shoot):
    """Anipose's own steps for a smooth line, on tracks that are first brought to one camera's times."""
    import numpy as np
    from aniposelib.cameras import CameraGroup

    group = CameraGroup.load(f"{shoot}/anipose.toml")
    tracks = [np.loadtxt(f"{shoot}/{name}/points.csv", delimiter=",").T for name in group.get_names()]
    pixels = np.array([[np.interp(tracks[0][0], time_s, axis) for axis in xy] for time_s, *xy in tracks])
    line = group.triangulate_optim(pixels.transpose(0, 2, 1)[:, :, None])
    np.savetxt("line.csv", line[:, 0], "%.3f", ",")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
