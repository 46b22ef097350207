"""Bytes to and from an autopilot, at addresses written as pymavlink writes them.

pymavlink's own `mavlink_connection` is not used: it runs or replays a path that it is given, takes its
protocol version from the environment, and prints without end once a TCP peer has closed.
"""

import errno
import os
import re
import select
import socket
import struct
import sys
import termios
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

import serial

from skytrail.errors import SkytrailError
from skytrail.mavlink.packets import Reader

_NETWORK = re.compile(r"(?P<kind>udpin|udp|udpout|tcp):(?P<host>[\w.-]+):(?P<port>\d{1,5})", re.ASCII)
_SERIAL = re.compile(r"(?P<device>/[^,]+)(,(?P<baud>[1-9]\d{3,6}))?", re.ASCII)
_DEFAULT_BAUD = 115200
_CONNECT_TIMEOUT_S = 2.0
_READ_BYTES = 65535
_MAX_UDP_PEERS = 8
_MAX_TCP_BACKLOG_MS = 500
_TCP_BUFFER_BYTES = 16384
_MAX_SERIAL_BACKLOG_S = 0.2
_BITS_PER_BYTE = 10


class Port(Protocol):
    """Neither `read` nor `write` waits. Both raise OSError once the port is of no more use."""

    def fileno(self) -> int: ...

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> None: ...

    def close(self) -> None:
        """What has been written still goes out."""

    def abandon(self) -> None:
        """Close, and throw away what has not gone out."""


def open_port(url: str) -> Port:
    try:
        if (match := _NETWORK.fullmatch(url)) and 0 < int(match["port"]) < 65536:
            address = (match["host"], int(match["port"]))
            return {"tcp": _Tcp, "udpout": UdpOut}.get(match["kind"], _UdpIn)(address)
        if (match := _SERIAL.fullmatch(url)) and not Path(match["device"]).is_file():
            return _Serial(match["device"], int(match["baud"] or _DEFAULT_BAUD))
    except (OSError, ValueError, termios.error) as error:
        raise SkytrailError(f"cannot open {url}: {cause(error)}") from error
    raise SkytrailError(
        f"{url!r} is not a MAVLink address; give udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT"
        " or a serial port such as /dev/ttyTHS1,921600"
    )


def cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


def readable(port: Port, timeout_s: float) -> bool:
    return bool(select.select([port], [], [], timeout_s)[0])


class _Socket:
    _KIND = socket.SOCK_DGRAM

    def __init__(self, address: tuple[str, int]) -> None:
        with ExitStack() as unless_opened:
            self._socket = unless_opened.enter_context(socket.socket(socket.AF_INET, self._KIND))
            self._open(address)
            self._socket.setblocking(False)
            unless_opened.pop_all()

    def _open(self, address: tuple[str, int]) -> None:
        self._socket.connect(address)

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self) -> bytes:
        # A datagram that found nobody listening is reported by the next call.
        with suppress(BlockingIOError, ConnectionRefusedError):
            return self._socket.recv(_READ_BYTES)
        return b""

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError, ConnectionRefusedError):
            self._socket.send(data)

    def close(self) -> None:
        self._socket.close()

    def abandon(self) -> None:
        self.close()


class UdpOut(_Socket):
    """Speaks first, and hears only the address that it speaks to."""


class _UdpIn(_Socket):
    """Hears and answers whoever has sent a whole MAVLink packet."""

    def _open(self, address: tuple[str, int]) -> None:
        self._peers: tuple[tuple[str, int], ...] = ()
        # Without SO_REUSEADDR, so that a second Skytrail is refused rather than handed the vehicle.
        self._socket.bind(address)

    def read(self) -> bytes:
        with suppress(BlockingIOError):
            data, sender = self._socket.recvfrom(_READ_BYTES)
            # Noise must not take the autopilot's place among those who are answered.
            if sender in self._peers or Reader().feed(data):
                self._peers = (*(peer for peer in self._peers if peer != sender), sender)[-_MAX_UDP_PEERS:]
                return data
        return b""

    def write(self, data: bytes) -> None:
        for peer in self._peers:
            # A network that is down for a moment is packet loss, which the safety gate sees as silence.
            with suppress(OSError):
                self._socket.sendto(data, peer)


class _Tcp(_Socket):
    """TCP would deliver old setpoints once a blockage cleared, so a blockage counts as a break."""

    _KIND = socket.SOCK_STREAM

    def _open(self, address: tuple[str, int]) -> None:
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _TCP_BUFFER_BYTES)
        self._socket.settimeout(_CONNECT_TIMEOUT_S)
        self._socket.connect(address)
        if self._socket.getsockname() == self._socket.getpeername():
            # Retrying a closed local port can end with the system choosing that very port for our end.
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        if sys.platform == "linux":
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _MAX_TCP_BACKLOG_MS)

    def read(self) -> bytes:
        if data := self._socket.recv(_READ_BYTES):
            return data
        raise ConnectionError("the other end closed the connection")

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError):
            if self._socket.send(data) == len(data):
                return
        raise ConnectionError("the other end has stopped reading")

    def abandon(self) -> None:
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


class _Serial:
    def __init__(self, device: str, baud: int) -> None:
        self._serial = serial.Serial(device, baud, timeout=0, exclusive=True)
        self._max_backlog_bytes = baud / _BITS_PER_BYTE * _MAX_SERIAL_BACKLOG_S

    def fileno(self) -> int:
        return int(self._serial.fileno())

    def read(self) -> bytes:
        return bytes(self._serial.read(_READ_BYTES))

    def write(self, data: bytes) -> None:
        # On a line too slow for the frame rate, old setpoints would queue ahead of a stop.
        if self._serial.out_waiting > self._max_backlog_bytes or not self._wrote(data):
            self._discard()
            self._wrote(data)

    def close(self) -> None:
        self._serial.close()

    def abandon(self) -> None:
        self._discard()
        with suppress(OSError):
            self.close()

    def _wrote(self, data: bytes) -> bool:
        """Past pyserial, whose own write waits for room."""
        with suppress(BlockingIOError):
            return os.write(self.fileno(), data) == len(data)
        return False

    def _discard(self) -> None:
        # It fails once the device has gone, which the next read or write reports.
        with suppress(termios.error):
            self._serial.reset_output_buffer()
