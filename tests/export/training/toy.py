"""A dataset that a tiny network learns in seconds: dark ovals for skiers, red panels for gates."""

import cv2
import numpy as np

from skytrail_export.training.options import Recipe, Scratch

QUICK = ("--scratch", "tiny", "--size", "64", "--batch", "16", "--device", "cpu")


def picture(random):
    image = random.integers(200, 256, (120, 240, 3), np.uint8)
    (x, gate_x), (y, gate_y) = random.permutation([60, 180]).tolist(), random.integers(40, 80, 2).tolist()
    cv2.ellipse(image, (x, y), (8, 16), 0, 0, 360, (70, 30, 30), -1)
    image[gate_y - 10 : gate_y + 10, gate_x - 10 : gate_x + 10] = (30, 30, 220)
    return image, [(1, x + 0.5, y + 0.5, 17, 33), (0, gate_x, gate_y, 20, 20)]


def write_dataset(root, counts=(("train", 12), ("val", 3), ("test", 2))):
    random = np.random.default_rng(0)
    for split, count in counts:
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number in range(count):
            image, labels = picture(random)
            stem = f"{split}{number}__000001"
            (root / "images" / split / f"{stem}.png").write_bytes(cv2.imencode(".png", image)[1])
            rows = (f"{c} {x / 240} {y / 120} {w / 240} {h / 120}\n" for c, x, y, w, h in labels)
            (root / "labels" / split / f"{stem}.txt").write_text("".join(rows))
    parts = "".join(f"{split}: images/{split}\n" for split, _ in counts)
    (root / "data.yaml").write_text(f"{parts}names: [gate, skier]\n")
    return root


def recipe(data, epochs=1, **changes):
    return Recipe(
        data, epochs, **{"scratch": Scratch.TINY, "size_px": 64, "batch": 16, "device": "cpu"} | changes
    )
