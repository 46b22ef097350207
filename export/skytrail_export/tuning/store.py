"""Where a study is kept, and the locks by which its workers take turns and see that one has died.

The system frees a dead worker's locks, so a trial that is running but not locked has been abandoned.
Optuna's heartbeats would take minutes to tell, and miss a worker that died before its first.
"""

import errno
import fcntl
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from optuna.exceptions import StorageInternalError, UpdateFinishedTrialError
from optuna.storages import RDBStorage
from sqlalchemy import URL, Connection, NullPool, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from skytrail.errors import SkytrailError

DATABASE_FILE, LOCK_FILE = "study.db", ".study.lock"
_TURN = 2**31 - 1
"""Every other key is a trial's number."""
_CONNECTION = {
    "connect_timeout": 15,
    # So that either end notices within a minute that the other machine is gone.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
_SERVER_SETTINGS = {"tcp_keepalives_idle": 30, "tcp_keepalives_interval": 10, "tcp_keepalives_count": 3}


class Locks(Protocol):
    def take(self, key: int, *, wait: bool) -> bool: ...

    def free(self, key: int) -> None: ...


class FileLocks:
    """One byte each. Unlike flock's, these are not kept alive by a trainer's forked children."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def take(self, key: int, *, wait: bool) -> bool:
        return self._lock(fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, key)

    def free(self, key: int) -> None:
        self._lock(fcntl.LOCK_UN, 1, key)

    def are_trials_free(self) -> bool:
        return self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB, _TURN, 0) and self._lock(fcntl.LOCK_UN, _TURN, 0)

    def _lock(self, operation: int, length: int, start: int) -> bool:
        try:
            fcntl.lockf(self._file, operation, length, start)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            return False
        return True


class _AdvisoryLocks:
    def __init__(self, connection: Connection, study: str) -> None:
        self._connection, self._study = connection, zlib.crc32(study.encode()) >> 1
        for name, value in _SERVER_SETTINGS.items():
            connection.scalar(select(func.set_config(name, str(value), False)))

    def take(self, key: int, *, wait: bool) -> bool:
        lock = func.pg_advisory_lock if wait else func.pg_try_advisory_lock
        return self._connection.scalar(select(lock(self._full(key)))) is not False

    def free(self, key: int) -> None:
        self._connection.scalar(select(func.pg_advisory_unlock(self._full(key))))

    def _full(self, key: int) -> int:
        """All studies share the turn, since the first of them creates the tables."""
        return key if key == _TURN else self._study << 32 | key


class Store(NamedTuple):
    storage: RDBStorage
    locks: Locks
    place: str
    """Fit to be printed: it has no password."""


@contextmanager
def turn(locks: Locks) -> Iterator[None]:
    locks.take(_TURN, wait=True)
    try:
        yield
    finally:
        locks.free(_TURN)


def server_url(text: str) -> URL:
    """No message quotes the address: in a mistyped one, the password could be anywhere."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise SkytrailError(
            "--storage takes postgresql://USER@HOST:PORT/DATABASE; write an @ in a password as %40"
        )
    return url.set(drivername="postgresql+psycopg")


@contextmanager
def local_store(folder: Path, locks: FileLocks) -> Iterator[Store]:
    path = folder / DATABASE_FILE
    with _database_errors(str(path)):
        # The path is handed over apart from the URL, in which a ? or % would be misread.
        engine = {"poolclass": NullPool, "creator": lambda: sqlite3.connect(path, timeout=60)}
        with turn(locks):
            storage = RDBStorage("sqlite://", engine)
        yield Store(storage, locks, str(path))


@contextmanager
def shared_store(url: URL, study: str) -> Iterator[Store]:
    place = f"PostgreSQL database {url.database or ''} on {url.host or 'this machine'}"
    engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=_CONNECTION)
    with _database_errors(place), engine.connect() as connection:
        with turn(locks := _AdvisoryLocks(connection, study)):
            address = url.render_as_string(hide_password=False)
            storage = RDBStorage(address, {"pool_pre_ping": True, "connect_args": _CONNECTION})
        try:
            yield Store(storage, locks, place)
        finally:
            storage.engine.dispose()


@contextmanager
def _database_errors(place: str) -> Iterator[None]:
    try:
        yield
    except UpdateFinishedTrialError:
        raise SkytrailError(f"this worker lost touch with {place}, and another has taken its trial") from None
    except (SQLAlchemyError, StorageInternalError) as error:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        reason = str(getattr(cause, "orig", cause)).partition("\n")[0]
        raise SkytrailError(f"cannot use {place}: {reason}") from None
