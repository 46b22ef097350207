"""Makes docs/skytrail.jpg from what `make demo` leaves in runs/. Needs Chromium.

.venv/bin/python scripts/readme_picture.py [RUNS]
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

HEIGHT_PX, GAP_PX, CHASE_S, REPORT_S = 540, 8, 20.0, 10.0


def chase(video: Path) -> np.ndarray:
    capture = cv2.VideoCapture(str(video))
    capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * CHASE_S)
    is_read, frame = capture.read()
    if not is_read:
        sys.exit(f"{video} cannot be read; run `make demo` first")
    return frame[:, : frame.shape[1] * 2 // 3]


def report(page_file: Path) -> np.ndarray:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1100, "height": 860})
        page.set_default_timeout(300_000)
        page.goto(page_file.resolve().as_uri())
        page.evaluate(f"player.seek({REPORT_S})")
        page.locator(".split").evaluate("part => part.scrollIntoView()")
        page.wait_for_function(
            "scene.timer === null && document.querySelector('#screen video').readyState > 1"
        )
        return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)


def fitted(image: np.ndarray) -> np.ndarray:
    scale = HEIGHT_PX / len(image)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


if __name__ == "__main__":
    runs = Path(sys.argv[1] if sys.argv[1:] else "runs")
    left, right = chase(runs / "giant-slalom/drone/annotated.mp4"), report(runs / "line/report.html")
    picture = np.hstack([fitted(left), np.full((HEIGHT_PX, GAP_PX, 3), 255, np.uint8), fitted(right)])
    cv2.imwrite(
        str(Path(__file__).parent.parent / "docs/skytrail.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 88]
    )
