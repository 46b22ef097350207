"""`make bench` has a case for every command, and runs."""

import subprocess
import sys
from pathlib import Path

import typer

from benchmarks.bench_cases import CASES, UNTIMED
from skytrail.cli import app


def commands(command, words=()):
    if not hasattr(command, "list_commands"):
        yield " ".join(words)
        return
    for name in command.list_commands(None):
        yield from commands(command.get_command(None, name), (*words, name))


def test_every_command_has_a_case_or_a_reason():
    lines = [f"{line} " for case in CASES for line in (case.command, case.server)]
    offered = set(commands(typer.main.get_command(app)))
    timed = {name for name in offered if any(line.startswith(f"skytrail {name} ") for line in lines)}
    assert offered - timed == set(UNTIMED)


def test_the_cases_that_are_named_give_a_row_each():
    script = Path(__file__).parent.parent / "benchmarks/bench.py"
    table = subprocess.check_output([sys.executable, script, "init"], text=True, timeout=120)
    heading, _, row = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    cells = dict(zip(heading, row, strict=True))
    assert cells["Case"] == "init"
    assert float(cells["CPU, s"]) > 0
    assert 5 < float(cells["MB"]) < 200
