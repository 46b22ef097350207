"""Small datasets for the tests."""

import cv2
import numpy as np

WIDTH, HEIGHT = 160, 120
LINE = "0 0.25 0.5 0.25 0.5\n"
BOX = (20, 30, 40, 60)


def scene(seed, shift=0):
    """Unlike that of any other seed. A shift pans it."""
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 24, 3), np.uint8)
    return cv2.resize(coarse, (2 * WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[
        :, shift : shift + WIDTH
    ].copy()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        cv2.imencode(path.suffix, content)[1].tofile(path)
    return path


def yolo(root, pictures, names="[skier, gate]"):
    """`pictures` maps `split/stem` to an image, or to an image and its labels."""
    for name, content in pictures.items():
        image, labels = content if isinstance(content, tuple) else (content, LINE)
        put(root / f"images/{name}.jpg", image)
        put(root / f"labels/{name}.txt", labels)
    splits = dict.fromkeys(name.split("/")[0] for name in pictures)
    put(root / "data.yaml", "".join(f"{split}: images/{split}\n" for split in splits) + f"names: {names}\n")
    return root


def videos(root, count=6, frames=4):
    return yolo(
        root,
        {f"train/clip{chr(97 + v)}__{n:06}": scene(v, 2 * n) for v in range(count) for n in range(frames)},
    )


def boxes(sample):
    return [(name, *np.round(box, 2).tolist()) for name, box in sample.labels]
