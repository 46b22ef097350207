"""Folders of numbered images."""

import re
from pathlib import Path

import av

from skytrail.arrays import Image
from skytrail.camera.convert import Converter, Turns, turns_of
from skytrail.camera.feed import Feed, Pictures
from skytrail.camera.files import open_local
from skytrail.camera.suffixes import IMAGE_SUFFIXES
from skytrail.errors import SkytrailError


def image_folder(folder: Path, fps: float) -> Feed:
    return image_sequence(str(folder), image_paths(folder), fps)


def image_paths(folder: Path) -> list[Path]:
    paths = sorted(filter(_is_image, folder.iterdir()), key=_natural_order)
    if not paths:
        raise SkytrailError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    return paths


def read_turns(path: Path) -> Turns:
    """What makes this picture upright."""
    return turns_of(_read(path))


def read_grey(path: Path, turns: Turns) -> Image:
    """Height x width, turned by `turns` whatever its own EXIF says."""
    frame = _read(path)
    return Converter(frame, grey=True, turns=turns)(frame)


def image_sequence(name: str, paths: list[Path], fps: float) -> Feed:
    """These images, in this order."""
    return Feed(name, _pictures(paths, fps), fps=fps, frame_count=len(paths))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Puts 2.jpg before 10.jpg."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], path.name


def _pictures(paths: list[Path], fps: float) -> Pictures:
    size, convert = None, None
    for index, path in enumerate(paths):
        frame = _read(path)
        if not (convert and convert.suits(frame)):
            convert = Converter(frame)
        image = convert(frame)
        found = f"{image.shape[1]}x{image.shape[0]}"
        size = size or found
        if found != size:
            raise SkytrailError(f"{path} is {found}, but the images before it are {size}")
        yield index / fps, image


def _read(path: Path) -> av.VideoFrame:
    """FFmpeg gives EXIF rotation as a display matrix and, unlike OpenCV's codecs, fails without printing."""
    try:
        with open_local(path) as container:
            for stream in container.streams.video:
                if stream.codec_context.name == "mjpeg":  # which would fill in a missing half
                    stream.codec_context.options = {"err_detect": "explode"}
                for frame in container.decode(stream):
                    return frame
    except av.FFmpegError as error:
        raise SkytrailError(f"{path} is not a readable image: {error.strerror}") from error
    raise SkytrailError(f"{path} is not a readable image")
