"""Users' own ONNX models, which look at one athlete's box: for re-identification, and to read a number."""

import zlib
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.detect.cpu_engines import onnx_session
from skytrail.detect.resolve import check_model_file
from skytrail.detect.runtimes import import_onnxruntime
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.geometry.window import Window, cut

CODE_LENGTH = 64
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
"""ImageNet's, of red, green and blue."""
_USUAL_SIZE = (128, 256)
_SURE = 0.6
_FLOATS = "tensor(float)", "tensor(float16)", "tensor(double)"


class BoxNetwork:
    def __init__(self, path: Path) -> None:
        check_model_file(path, (".onnx",))
        self._session = onnx_session(str(path), threads=0)
        taken = self._session.get_inputs()
        shape = [size if isinstance(size, int) else 0 for size in taken[0].shape] if len(taken) == 1 else []
        if len(shape) != 4 or shape[0] > 1 or shape[1] != 3 or taken[0].type != "tensor(float)":
            raise SkytrailError(f"{path} must take one float32 picture, as 1 x 3 x height x width")
        self._name, self._size = taken[0].name, (shape[3] or _USUAL_SIZE[0], shape[2] or _USUAL_SIZE[1])
        self.answers = [answer.type for answer in self._session.get_outputs()]
        if self.answers[0] not in _FLOATS:
            raise SkytrailError(f"{path} must give floating-point numbers, not {self.answers[0]}")
        errors = import_onnxruntime().capi.onnxruntime_pybind11_state
        try:
            self.answer_shape = self(np.zeros((8, 8, 3), np.uint8), Box(0, 0, 8, 8)).shape
        except (errors.Fail, errors.InvalidArgument, errors.RuntimeException) as error:
            size = "{} x {}".format(*self._size[::-1])
            raise SkytrailError(f"{path} fails on a picture of {size}; export it at a fixed size") from error

    def __call__(self, image: Image, box: Box) -> Floats:
        picture = cut(image, Window(*box.centre, box.w, box.h), self._size)
        planes = ((picture[..., ::-1] - _MEAN) / _SPREAD).transpose(2, 0, 1)
        answer = np.asarray(self._session.run(None, {self._name: planes[None]})[0], np.float32)
        return np.nan_to_num(answer.squeeze())


class Embedder:
    def __init__(self, path: Path) -> None:
        self._network = BoxNetwork(path)
        self.length = int(np.prod(self._network.answer_shape))
        if len(self._network.answer_shape) != 1 or self.length > 4096:
            raise SkytrailError(
                f"{path} is no re-identification model: it must give one vector of up to 4096"
            )

    def __call__(self, image: Image, box: Box) -> tuple[Floats, float]:
        vector = self._network(image, box)
        return vector / (np.linalg.norm(vector) + 1e-12), 1.0


class NumberReader:
    """The model weighs each place's digits, or whole numbers. The last class is "none"."""

    length = CODE_LENGTH

    def __init__(self, path: Path) -> None:
        self._network, self.codes = BoxNetwork(path), dict[str, Floats]()
        shape = self._network.answer_shape
        is_whole, is_by_place = len(shape) == 1 and 11 <= shape[0] <= 1001, shape[1:] == (11,)
        if len(self._network.answers) > 1 or not (is_whole or is_by_place):
            raise SkytrailError(
                f"{path} reads no numbers: it needs one output, of places x 11 or all numbers and none"
            )

    def __call__(self, image: Image, box: Box) -> tuple[Floats, float]:
        """A vector that stands for the number, and how sure the reading is."""
        chances = np.atleast_2d(self._network(image, box))
        if chances.min() < 0 or not np.allclose(chances.sum(axis=1), 1, atol=0.01):  # They are logits.
            chances = np.exp(chances - np.logaddexp.reduce(chances, axis=1, keepdims=True))
        number = "".join(str(digit) for digit in chances.argmax(axis=1) if digit < chances.shape[1] - 1)
        sureness = float(chances.max(axis=1).prod())
        if not number or sureness < _SURE:
            return np.zeros(CODE_LENGTH), 0.0
        if number not in self.codes:  # Random signs: two numbers have next to nothing in common.
            signs = np.random.default_rng(zlib.crc32(number.encode())).choice((-1, 1), CODE_LENGTH)
            self.codes[number] = signs / np.sqrt(CODE_LENGTH)
        return self.codes[number], sureness
