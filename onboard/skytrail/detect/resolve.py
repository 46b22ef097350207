"""Finding the file to run: the user's, the default model, or a cached conversion of either."""

import hashlib
import os
import shutil
from importlib.metadata import entry_points
from pathlib import Path

from skytrail.cache import cache_folder
from skytrail.detect.metadata import DEFAULT_SIZE, FORMAT_VERSION
from skytrail.errors import SkytrailError
from skytrail.results import whole_file

FOLDER_VARIABLE = "SKYTRAIL_MODELS"
DEFAULT_NAME = "yolov8n"
HUB_REPOSITORY = "Ultralytics/YOLOv8"

_HUB_TIMEOUT_S = 5

_MOST_BYTES = 2**30
"""Four times the largest YOLO."""


def resolve_model(model: Path | None, *, offline: bool, size: tuple[int, int] | None = None) -> Path:
    """An `.onnx` or `.engine` file for `model`. `size` is for weights, which a default model must then be."""
    if model is None and offline and not os.environ.get(FOLDER_VARIABLE):
        raise SkytrailError(
            "no model was given; make one with `skytrail export --out model.onnx` and pass --model"
        )
    path = model or default_model((".pt",) if size else (".onnx", ".pt"))
    check_model_file(path, (".onnx", ".engine", ".pt"))
    if path.suffix.lower() != ".pt":
        return path
    if offline:
        raise SkytrailError(
            f"{path} is not converted in flight; run `skytrail export` on it, and pass --model the result"
        )
    return converted(path, size or DEFAULT_SIZE)


def check_model_file(path: Path, suffixes: tuple[str, ...]) -> None:
    if not path.is_file():
        raise SkytrailError(f"the model {path} {'is not a file' if path.exists() else 'does not exist'}")
    if path.suffix.lower() not in suffixes:
        raise SkytrailError(f"{path} is the wrong kind of model; give a {' or '.join(suffixes)} file")
    if path.stat().st_size == 0:
        raise SkytrailError(f"the model {path} is empty")
    if path.stat().st_size > _MOST_BYTES:
        raise SkytrailError(f"the model {path} is over the limit of {_MOST_BYTES >> 30} GiB")


def default_model(suffixes: tuple[str, ...], stem: str = DEFAULT_NAME) -> Path:
    """From the user's folder, with the first of `suffixes` that is there; without one, the hub's `.pt`."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder:
        return _hub_weights(stem)
    names = [stem + suffix for suffix in suffixes]
    for name in names:
        if (path := Path(folder, name).expanduser()).exists():
            return path
    raise SkytrailError(f"{FOLDER_VARIABLE} names {folder}, which has no {' or '.join(names)}")


def default_at_hand(suffixes: tuple[str, ...], stem: str) -> Path | None:
    """What `default_model` would give, if that takes no download."""
    folder = Path(os.environ.get(FOLDER_VARIABLE) or cache_folder("models")).expanduser()
    return next((path for suffix in suffixes if (path := folder / (stem + suffix)).exists()), None)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def converted(weights: Path, size: tuple[int, int], *, plain: bool = False) -> Path:
    """The one graph, or with `plain` Ultralytics' own export, which still has a pose model's keypoints."""
    kind = "plain" if plain else f"v{FORMAT_VERSION}"
    cached = cache_folder("models") / f"{digest(weights.read_bytes())}-{kind}-{size[0]}x{size[1]}.onnx"
    if not cached.exists():
        convert = entry_points(group="skytrail.converters")["pt"].load()
        # Runs that race here each finish a whole file of their own, and the last one stays.
        with whole_file(cached) as partial:
            convert(weights, partial, size, plain)
    return cached


def _hub_weights(stem: str) -> Path:
    """A copy of its own spares later starts the import of the hub's client."""
    kept = cache_folder("models") / f"{stem}.pt"
    if not kept.exists():
        with whole_file(kept) as partial:
            shutil.copyfile(_download(kept.name), partial)
    return kept


def _download(name: str) -> str:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import huggingface_hub as hub
    from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]

    if isinstance(cached := hub.try_to_load_from_cache(HUB_REPOSITORY, name), str):
        return cached
    try:
        # A download retries for minutes where there is no network. This asks once.
        hub.get_hf_file_metadata(hub.hf_hub_url(HUB_REPOSITORY, name), token=False, timeout=_HUB_TIMEOUT_S)
        return hub.hf_hub_download(HUB_REPOSITORY, name, token=False)
    except (HTTPError, OSError) as error:
        raise SkytrailError(
            f"cannot download {name} from the Hugging Face repository {HUB_REPOSITORY} "
            f"({type(error).__name__}); put it in a folder and name that in {FOLDER_VARIABLE}"
        ) from error
