"""Setting keys in `drone.toml`, and leaving every other byte as its owner typed it."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from skytrail.config import Config, write_config
from skytrail.config.read import read_tables, validated, with_options
from skytrail.results import whole_file

_BOM = "\ufeff"


def store(path: Path, config: Config, values: Mapping[str, float]) -> None:
    """`config` is what the file holds now. Keys are such as `camera.latency_ms`."""
    changed = with_options(config, values)
    if not path.exists():
        write_config(path, changed)
        return
    path = path.resolve()  # A link stays a link.
    original = path.read_bytes().decode("utf-8")
    text = original.removeprefix(_BOM).replace("\r\n", "\n")
    for name, value in values.items():
        table, key = name.split(".")
        document = tomlkit.parse(
            text if key in tomlkit.parse(text).get(table, {}) else _switched_on(text, table, key)
        )
        document.setdefault(table, tomlkit.table())[key] = value
        text = document.as_string()
    with whole_file(path) as partial:
        bom, newline = _BOM * original.startswith(_BOM), "\r\n" if "\r\n" in original else "\n"
        partial.write_text(bom + text, encoding="utf-8", newline=newline)
        validated(Config, read_tables(partial), path)
        shutil.copymode(path, partial)  # It may hold the camera's password.
        if os.geteuid() == 0:
            os.chown(partial, path.stat().st_uid, path.stat().st_gid)


def _switched_on(text: str, table: str, key: str) -> str:
    """`skytrail init` lists each key as a comment, below its description."""
    within_table = rf"^\[{table}](?:.*\n(?!\s*\[))*?"
    return re.sub(
        rf"({within_table})# ({key} = [-+]?\d+(\.\d+)? *(#.*)?$)", r"\1\2", text, count=1, flags=re.MULTILINE
    )
