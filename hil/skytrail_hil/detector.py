"""The detector that comes with the simulator. It knows only rendered athletes and gates, not real ones."""

from pathlib import Path

MODEL = Path(__file__).with_name("detector.onnx")
