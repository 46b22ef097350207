"""The coach's token and the nodes' key. They outlive a restart, and are kept apart from every recording."""

import secrets
from pathlib import Path

import platformdirs

from skytrail.mavlink.signing import read_key
from skytrail.results import whole_file

TOKEN, NODE_KEY, QR_CODE = "token", "node.key", "tablet.png"
_TOKEN_DIGITS = 32
"""128 bits, and a QR code coarse enough to scan off a screen in the sun."""


def private_folder() -> Path:
    folder = platformdirs.user_config_path("skytrail") / "station"
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def token() -> str:
    return read_key(_made(TOKEN)).hex()[:_TOKEN_DIGITS]


def node_key(path: Path | None = None) -> str:
    return read_key(path or _made(NODE_KEY)).hex()


def _made(name: str) -> Path:
    if not (path := private_folder() / name).exists():
        with whole_file(path) as partial:
            partial.touch(0o600)
            partial.write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    return path
