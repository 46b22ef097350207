"""Which of a model's classes are athletes, and which are gates."""

import re
from collections.abc import Sequence

from skytrail.errors import SkytrailError

_ATHLETES = re.compile(
    r"people|(wo)?m[ae]n|(person|human|pedestrian|athlete|player|racer|rider|runner|swimmer|diver|climber"
    r"|skier|rower|kayaker|paddler|biker|\w*(boarder|cyclist|skater|surfer))s?"
)
_COURSE = re.compile(r"(gate|pole|flag|panel|marker|cone|buoy|ball|puck|net|fence|tree)s?")
_MOST_NAMES_LISTED = 20


def athlete_classes(
    names: Sequence[str],
    wanted: Sequence[str] | None = None,
    *,
    of: str = "model",
    option: str = "`skytrail export --classes`",
) -> tuple[int, ...]:
    """The indices of the classes called `wanted`, or else of those whose names suggest an athlete.

    A refusal says what they are the classes `of`, and which `option` chooses among them.
    """
    if wanted is not None:
        return _called(names, wanted, of)
    nouns = _nouns(names)
    if chosen := tuple(index for index, noun in enumerate(nouns) if _ATHLETES.fullmatch(noun)):
        return chosen
    if len(names) == 1 and not _COURSE.fullmatch(nouns[0]):
        return (0,)
    raise SkytrailError(
        f"none of the {of}'s classes is named like an athlete ({_listed(names)}); choose some with {option}"
    )


def gate_classes(names: Sequence[str]) -> tuple[int, ...]:
    return tuple(index for index, noun in enumerate(_nouns(names)) if noun in ("gate", "gates"))


def _nouns(names: Sequence[str]) -> list[str]:
    """The last word says what the thing is: a "ski racer" is an athlete, a "skier helmet" is not."""
    return [(re.findall(r"[a-z]+", name.casefold()) or [""])[-1] for name in names]


def _called(names: Sequence[str], wanted: Sequence[str], of: str) -> tuple[int, ...]:
    known = [name.casefold() for name in names]
    for name in wanted:
        if name.casefold() not in known:
            raise SkytrailError(f"the {of} has no class {name!r}; it has {_listed(names)}")
    asked = {name.casefold() for name in wanted}
    return tuple(index for index, name in enumerate(known) if name in asked)


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:_MOST_NAMES_LISTED]))
    unlisted = len(names) - _MOST_NAMES_LISTED
    return f"{listed} and {unlisted} more" if unlisted > 0 else listed
