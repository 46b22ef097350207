"""Which pictures belong together: by video, by their numbering, and by how they look."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_export.datasets.dataset import SPLIT_WORD, Dataset, Sample, original_stem
from skytrail_export.datasets.pictures import THREADS, THUMBNAIL_PX, ending, thumbnail

_SAME_SCENE, _NEAR_COPY = 0.65, 0.9
"""Likenesses. Frames of different videos stay under the first."""
_COPY_LEVELS = 10
"""Scaling and compressing a picture change no pixel of its thumbnail by more, and a skier who moves does."""
_FEATURELESS_LEVELS = 1.0
_LARGEST_SHARE = 0.85
_PIECES = 10
_MINGLED_SHARE = 0.2
_ROWS_AT_ONCE = 512
_FEW, _EVERY = 300, 20
_NUMBERED = re.compile(r"(.*?)(\d{1,18})")
_ROBOFLOW = re.compile(r"(?:_(?:jpe?g|png))?\.rf\.\w+$", re.IGNORECASE)
"""What it adds to the name of each copy of a picture."""


class Link(NamedTuple):
    first: int
    second: int
    likeness: float = 1.0


class Kinship:
    """Links between a dataset's samples, which are named by their places in it."""

    def __init__(self, dataset: Dataset) -> None:
        self._samples = samples = dataset.samples
        self._classes = {name.casefold() for name in dataset.names}
        firsts: dict[str, int] = {}
        self._videos = [
            Link(firsts.setdefault(each.video, at), at) for at, each in enumerate(samples) if each.video
        ]
        self._copies = list(_augmented_copies(samples))
        self._alike: list[Link] = []
        self._numbered: list[Link] = []
        # Windows always carry their video's name, and one patch of snow looks like another.
        if len(samples) > 1 and not (dataset.are_windows and len(self._videos) == len(samples)):
            self._compare()

    def _compare(self) -> None:
        chosen = _worth_comparing(self._samples)
        with ThreadPoolExecutor(THREADS) as pool:
            thumbnails = np.array(list(pool.map(thumbnail, (self._samples[at].image for at in chosen))))
        outlines = _outlines(thumbnails)
        for first, second in _nearest_earlier(outlines):
            link = Link(chosen[first], chosen[second], float(outlines[first] @ outlines[second]))
            if link.likeness < _SAME_SCENE:
                continue
            a, b = self._samples[link.first], self._samples[link.second]
            # A fixed camera's empty view is the same in every video, and gives nothing away.
            if (a.labels or b.labels) and cv2.absdiff(
                thumbnails[first], thumbnails[second]
            ).max() <= _COPY_LEVELS:
                self._copies.append(link)
            elif not (a.video and b.video) or _are_parts(a.video, b.video):
                self._alike.append(link)
        # These are loose, and where any picture is, all were chosen.
        for first, second in _numbered_neighbours(self._samples):
            self._numbered.append(Link(first, second, float(outlines[first] @ outlines[second])))

    def groups(self, needed: int) -> list[int]:
        """For each sample, a member that stands for its group. They are the largest that can still be split.

        Only videos and copies are never parted. One camera's loose pictures part where they differ most.
        """
        firm, scenes = self._videos + self._copies, self._scenes()
        # skier1, skier2 and so on are named for their class, not for a video.
        series = [link for link in self._numbered if not self._named_for_class(link.first)]
        for links in (series + scenes, scenes):
            if self._can_split(groups := self._joined(firm + links), needed):
                return groups
        # Neighbours in a series come first: they may show one skier twice, which a thumbnail cannot tell.
        alike = (link for link in self._alike if not all(self._samples[at].video for at in link[:2]))
        loose = [
            link
            for links in (self._numbered, alike)
            for link in sorted(links, key=lambda link: -link.likeness)
        ]
        return self._joined(firm, loose, len(self._samples) // max(_PIECES, 2 * needed))

    def leaks(self) -> Iterator[tuple[Sample, Sample, str]]:
        """Pairs from different splits, and what ties them."""
        videos = {(a.video, b.split): (a, b) for a, b in self._crossing(self._videos)}
        yield from ((a, b, f"is from the same video, {a.video}, as") for a, b in videos.values())
        yield from (
            (a, b, "is a copy of")
            for a, b in self._crossing(self._copies)
            if not a.video or a.video != b.video
        )
        is_one_view = not self._can_split(self._joined(self._videos + self._copies + self._scenes()), 2)
        # All that a fixed camera takes is alike, so there only shuffled neighbours show a leak.
        links = self._numbered if is_one_view else {*self._numbered, *self._alike}
        close = self._crossing(sorted(link for link in links if link.likeness > _NEAR_COPY))
        pairs = [(a, b) for a, b in close if not (a.video and b.video)]
        held_out = sum(sample.split != "train" for sample in self._samples)
        if not is_one_view or len(pairs) > max(_MINGLED_SHARE * held_out, 2):
            yield from ((a, b, "is a near-copy of") for a, b in pairs)

    def _named_for_class(self, at: int) -> bool:
        sample = self._samples[at]
        return sample.image.stem.rstrip("0123456789_- ").casefold() in self._classes

    def _scenes(self) -> list[Link]:
        return [link for link in self._numbered if link.likeness > _SAME_SCENE] + self._alike

    def _crossing(self, links: Iterable[Link]) -> Iterator[tuple[Sample, Sample]]:
        pairs = ((self._samples[first], self._samples[second]) for first, second, _ in links)
        return ((a, b) for a, b in pairs if a.split and b.split and a.split != b.split)

    def _can_split(self, groups: Sequence[int], needed: int) -> bool:
        sizes = np.unique(groups, return_counts=True)[1]
        return len(sizes) >= needed and sizes.max() <= _LARGEST_SHARE * len(groups)

    def _joined(self, firm: Sequence[Link], loose: Sequence[Link] = (), most: int = 0) -> list[int]:
        """Follow every firm link, then each loose one that makes no group larger than `most`."""
        leaders = list(range(len(self._samples)))
        sizes = [1] * len(leaders)

        def leader(at: int) -> int:
            while leaders[at] != at:
                leaders[at] = leaders[leaders[at]]
                at = leaders[at]
            return at

        for count, (first, second, _) in enumerate([*firm, *loose]):
            a, b = sorted((leader(first), leader(second)))
            if a != b and (count < len(firm) or sizes[a] + sizes[b] <= most):
                leaders[b], sizes[a] = a, sizes[a] + sizes[b]
        return [leader(at) for at in range(len(leaders))]


def _worth_comparing(samples: Sequence[Sample]) -> list[int]:
    """Decoding is what takes time, so where every picture names its video, only some are decoded.

    They tell a video that is there twice. A copied file shows by its size and last bytes.
    """
    if len(samples) <= _FEW or not all(sample.video for sample in samples):
        return list(range(len(samples)))
    videos = defaultdict(list)
    for at, sample in enumerate(samples):
        videos[sample.video].append(at)
    endings = [ending(sample.image) for sample in samples]
    counts = Counter(endings)
    spread = {at for frames in videos.values() for at in (*frames[::_EVERY], frames[-1])}
    return [at for at, own in enumerate(endings) if at in spread or counts[own] > 1]


def _outlines(thumbnails: NDArray[np.uint8]) -> Floats:
    """Unit vectors of each picture's middling detail. Sky above snow is common to too many to count."""
    steps = np.arange(THUMBNAIL_PX)
    fine, coarse = (np.exp(-0.5 * ((steps[1::2, None] - 0.5 - steps) / sigma) ** 2) for sigma in (1.0, 4.0))
    fine, coarse = (blur / blur.sum(axis=1, keepdims=True) for blur in (fine, coarse))
    detail = (np.kron(fine, fine) - np.kron(coarse, coarse)).T.astype(np.float32)
    outlines = np.vstack(
        [thumbnails[at : at + _ROWS_AT_ONCE] @ detail for at in range(0, len(thumbnails), _ROWS_AT_ONCE)]
    )
    outlines -= outlines.mean(axis=1, keepdims=True)
    lengths = np.maximum(
        np.linalg.norm(outlines, axis=1, keepdims=True), _FEATURELESS_LEVELS * THUMBNAIL_PX / 2
    )
    return np.asarray(outlines / lengths, np.float32)


def _nearest_earlier(outlines: Floats) -> Iterator[tuple[int, int]]:
    """One link from each picture to the likest before it is enough to join up a scene."""
    for start in range(1, len(outlines), _ROWS_AT_ONCE):
        rows = outlines[start : start + _ROWS_AT_ONCE]
        likeness = rows @ outlines[: start + len(rows)].T
        likeness[:, start:][np.triu_indices(len(rows))] = -1
        yield from zip(likeness.argmax(axis=1).tolist(), range(start, start + len(rows)), strict=True)


def _augmented_copies(samples: Sequence[Sample]) -> Iterator[Link]:
    """Roboflow flips, crops and turns pictures, after which only their names show that they were one."""
    firsts: dict[tuple[str, str | None], int] = {}
    for at, sample in enumerate(samples):
        stem, is_copy = _ROBOFLOW.subn("", sample.image.stem)
        # It makes them within a split. In two, one name is more likely two cameras' IMG_0001.
        if is_copy and (first := firsts.setdefault((stem, sample.split), at)) != at:
            yield Link(first, at)


def _are_parts(a: str, b: str) -> bool:
    return a != b and a.rstrip("0123456789") == b.rstrip("0123456789")


def _numbered_neighbours(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    """Loose pictures that follow each other in a series, such as run3_0017 and run3_0018."""
    numbered = sorted(
        (SPLIT_WORD.sub("", str(each.image.parent).lower()), match[1], int(match[2]), at)
        for at, each in enumerate(samples)
        if not each.video
        and (match := _NUMBERED.fullmatch(_ROBOFLOW.sub("", original_stem(each.image.stem))))
    )
    return ((a[3], b[3]) for a, b in pairwise(numbered) if a[:2] == b[:2])
