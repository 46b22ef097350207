"""A bar that counts frames, where there is a terminal to see it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Show(Protocol):
    def __call__(self, words: str, frames: int = 1) -> None: ...


def tell_terminal(line: str) -> None:
    if sys.stderr.isatty():
        print(line, file=sys.stderr)


@contextmanager
def progress_bar(frame_count: int | None) -> Iterator[Show]:
    """Call it with a word or two after each frame, or after several."""
    if not sys.stderr.isatty():
        yield lambda words, frames=1: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    # Each redraw holds up a step, so there are few.
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=frame_count)
        yield lambda words, frames=1: bar.update(task, advance=frames, description=words)
