import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def postgresql():
    """The address, password included, of a new server that listens only on a private socket."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed; on Debian: apt install postgresql")
    programs = Path(found).resolve().parent
    # The server refuses to run as root, and others may not enter pytest's own folders.
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        Path(folder, "password").write_text("s3cr@t%word")
        if owner:
            for path in (folder, Path(folder, "password")):
                os.chown(path, owner.pw_uid, owner.pw_gid)

        def run(program, *arguments):
            user = {"user": owner.pw_uid, "group": owner.pw_gid} if owner else {}
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=200, **user)

        run(
            "initdb",
            "--no-sync",
            "--no-locale",
            "-E",
            "UTF8",
            "-U",
            "coach",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
        )
        run(
            "pg_ctl",
            "start",
            "-t",
            "150",
            "-l",
            "log",
            "-o",
            f"-c listen_addresses='' -c fsync=off -k {folder}",
        )
        yield f"postgresql://coach:s3cr%40t%25word@/postgres?host={folder}"
        run("pg_ctl", "stop", "-m", "immediate")
