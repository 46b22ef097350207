"""Keeping footage from a search, and judging by it whether the search found anything."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skytrail.errors import SkytrailError
from skytrail.results import whole_file

RESULTS = _PROFILE, _HELD_OUT = "profile.toml", "held-out.json"


def are_held(names: Sequence[str], patterns: Sequence[str]) -> list[bool]:
    """Those that match a pattern, or else every third. Of one alone the caller must hold out a part."""
    if not patterns:
        return _every_third(names)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise SkytrailError(f"no sequence matches --hold-out {pattern}")
    is_held = [any(fnmatchcase(name, pattern) for pattern in patterns) for name in names]
    if all(is_held):
        raise SkytrailError("--hold-out matches every sequence, and leaves none to search on")
    return is_held


def _every_third(names: Sequence[str]) -> list[bool]:
    """Numbered parts of one recording, such as group2_1 and group2_2, stay together if others remain."""
    stems = [re.sub(r"(?<=\d)_\d$|-\d$", "", name) for name in names]
    keys = stems if len(set(stems)) > 1 else list(names)
    held = list(dict.fromkeys(keys))[1::3]
    return [key in held for key in keys]


def doubt(clip_gains: ArrayLike, whole_gain: float) -> str | None:
    """Why these gains on held-out clips, and on their whole recordings, prove nothing, if they do not."""
    gains = np.asarray(clip_gains)
    if gains.mean() < 0 or whole_gain < 0:
        return "does worse"
    if len(gains) < 2 or gains.mean() <= gains.std(ddof=1) / math.sqrt(len(gains)):
        return "is not clearly better"
    return None


def hand_over(
    out: Path, objection: str | None, scores: Mapping[str, Any], write: Callable[[Path, str], None]
) -> None:
    """`write` takes the profile's path and its comment. If it fails, the earlier verdict stays too."""
    if objection:
        verdict = f"The defaults stand: on held-out footage, the best trial {objection}."
    else:
        verdict = "The tuned settings beat the defaults on held-out footage."
    record = {"version": 1, "improved": objection is None, "verdict": verdict, **scores}
    with whole_file(out / _HELD_OUT) as path:
        path.write_text(json.dumps(record, indent=2), encoding="utf-8")
        write(profile := out / _PROFILE, verdict)
    print(f"\n{verdict} {profile} holds the defaults." if objection else f"\n{verdict} They are in {profile}")
