"""Makes a page that holds everything it shows, and may run no script but its own."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import jinja2

from skytrail_ground.report.drawing import SIDE


def asset(name: str) -> str:
    return (files("skytrail_ground.report") / "assets" / name).read_text("utf-8")


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render(name: str, scripts: list[str], **values: Any) -> Iterator[str]:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["side"] = SIDE
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    return environment.get_template(name).generate(scripts=scripts, hashes=hashes, **values)
