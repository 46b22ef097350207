"""The systemd unit that flies at every boot."""

import getpass
import grp
import os
import pwd
import re
from collections.abc import Sequence
from pathlib import Path

from skytrail.errors import SkytrailError

_DEVICE_GROUPS = ("dialout", "video", "render")
"""Serial ports; cameras and the GPU."""

_UNIT = """\
# From `skytrail service`.
[Unit]
Description=Skytrail follow-cam
After=network.target nvargus-daemon.service
# The camera or the autopilot may be powered long after this computer, so it never gives up.
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=:{command}
User={user}
SupplementaryGroups={groups}
Restart=always
RestartSec=2
# The first start compiles the tracker and the guidance.
TimeoutStartSec=600
# On SIGTERM it stops the vehicle, gives the gimbal back and closes the recording.
KillSignal=SIGTERM
TimeoutStopSec=20
# The control loop reports twice a second. A hang is aborted, and each thread's stack goes to the journal.
WatchdogSec=3
TimeoutAbortSec=2
Environment={environment}
# A core dump would delay the restart. Only a limit of 1 also stops one that is piped to a crash reporter.
LimitCORE=1

[Install]
WantedBy=multi-user.target
"""


def unit_text(program: Path, arguments: Sequence[str | Path], user: str) -> str:
    if re.search(r"""["'\\\x00-\x1f\x7f]""", str(program)):
        raise SkytrailError(
            f"systemd runs no program with a quote or backslash in its path: {str(program)!r}"
        )
    try:
        pwd.getpwnam(user)
    except KeyError:
        raise SkytrailError(f"there is no user {user!r} on this computer") from None
    # A unit that names a group which does not exist fails to start.
    groups = [group.gr_name for group in grp.getgrall() if group.gr_name in _DEVICE_GROUPS]
    command = " ".join(map(_word, [program, *arguments]))
    environment = ["PYTHONFAULTHANDLER=1"]
    if user == getpass.getuser() and (cache := os.environ.get("XDG_CACHE_HOME")):  # The engine is there.
        environment.append(_word(f"XDG_CACHE_HOME={cache}"))
    return _UNIT.format(
        command=command, environment=" ".join(environment), user=user, groups=" ".join(groups)
    )


def _word(text: str | Path) -> str:
    """Quoted, with C's escapes and no specifiers. The colon before the command keeps each $ as it is."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: rb"\x%02x" % byte[0][0], os.fsencode(text))
    return f'"{escaped.decode().replace("%", "%%")}"'
