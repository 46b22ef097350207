"""Small videos as cameras write them, sounds, and a detector for the red figures in them."""

from fractions import Fraction

import av
import cv2
import numpy as np

from skytrail.detect.interface import Detections

SIZE = (320, 180)


def film(path, seconds=2.0, *, fps=10, size=SIZE, draw=None, sound=None, created=None, gop=10, **tags):
    """`draw(image, time_s)` paints on snow. `sound` is samples and their rate."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"preset": "ultrafast", "crf": "18", "x264-params": "scenecut=0:bframes=2"}
    with av.open(f"file:{path}", "w") as container:
        container.metadata.update(tags | ({"creation_time": created} if created else {}))
        video = container.add_stream("libx264", Fraction(fps), options)
        video.width, video.height, video.gop_size, video.thread_count = *size, gop, 1
        if sound:
            audio = container.add_stream("aac", sound[1], {"aac_coder": "fast"}, layout="mono")
            frame = av.AudioFrame.from_ndarray(sound[0][None].astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts = sound[1], 0
            container.mux(audio.encode(frame) + audio.encode(None))
        for index in range(round(seconds * fps)):
            image = np.full((size[1], size[0], 3), 215, np.uint8)
            if draw:
                draw(image, float(index / fps))
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = index
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
    return path


def figure(image, x, y, height, colour=(20, 20, 200)):
    cv2.ellipse(image, ((x - 0.5, y - 0.5), (0.45 * height, height), 0), colour, -1, cv2.LINE_AA)


class RedDetector:
    input_size = (128, 128)

    def __init__(self):
        self.looks = 0

    def detect(self, image):
        self.looks += 1
        red = (image[..., 2].astype(int) - image[..., 0] > 90).astype(np.uint8)
        boxes = cv2.connectedComponentsWithStats(red)[2][1:, :4].astype(float)
        boxes[:, 2:] += boxes[:, :2]
        return Detections(boxes, np.full(len(boxes), 0.8))


def shouts(times_s, seconds, rate_hz, seed):
    """Bursts of many tones, which are the same sound at any rate of sampling."""
    rng, sound = np.random.default_rng(seed), np.zeros(round(seconds * rate_hz))
    for at_s in times_s:
        hz, phase = rng.uniform(400, 3200, (60, 1)), rng.uniform(0, 6.3, (60, 1))
        rows = np.arange(max(round(at_s * rate_hz), 0), min(round((at_s + 0.3) * rate_hz), len(sound)))
        since_s = rows / rate_hz - at_s
        sound[rows] += 0.01 * np.sin(2 * np.pi * hz * since_s + phase).sum(axis=0) * np.exp(-6 * since_s)
    return sound


def wind(seconds, rate_hz, seed):
    """Gusts of rumble, far louder than the shouts, and hiss that comes and goes with them."""
    rng, count = np.random.default_rng(seed), round(seconds * rate_hz)
    spectrum = np.fft.rfft(rng.standard_normal(count)) / (
        1 + (np.fft.rfftfreq(count, 1 / rate_hz) / 80) ** 1.5
    )
    rumble = np.fft.irfft(spectrum, count)
    knots = rng.random(round(6 * seconds)) ** 3
    gusts = np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)
    return 0.25 * rumble / rumble.std() * (0.1 + gusts) + 0.002 * rng.standard_normal(count)
