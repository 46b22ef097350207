"""Who may ask what. A browser lets any page reach this port, so loopback is guarded too."""

import hmac
from collections.abc import Awaitable, Callable
from ipaddress import ip_address

from aiohttp import web

from skytrail_ground.station import wire

COOKIE = "skytrail-station"

_COOKIE_LASTS_S = 365 * 24 * 3600
"""It must not run out while the drone flies."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    def __init__(self, token: str | None, node_key: str) -> None:
        self._token, self._node_key = token, node_key

    @web.middleware
    async def check(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        headers = request.headers
        if not self._is_our_host(headers.get("Host", "")):
            raise web.HTTPForbidden(text="Open the station by its IP address.")
        if request.path == wire.PATH:
            if "Origin" in headers or not _same(headers.get("Authorization", ""), f"Bearer {self._node_key}"):
                raise web.HTTPUnauthorized
            return await handler(request)
        only_looks = request.method in ("GET", "HEAD") and "Upgrade" not in headers
        if headers.get("Origin") not in (f"http://{headers['Host']}", *[None] * only_looks):
            raise web.HTTPForbidden(text="Only the station's own page may do this.")
        if self._token and request.path == "/" and _same(request.query.get("token", ""), self._token):
            # Out of the address bar, and out of reach of scripts.
            welcome = web.Response(status=303, headers={"Location": "/"})
            welcome.set_cookie(COOKIE, self._token, max_age=_COOKIE_LASTS_S, httponly=True, samesite="Lax")
            return welcome
        if self._token and not _same(request.cookies.get(COOKIE, ""), self._token):
            raise web.HTTPUnauthorized(text="Scan the station's QR code.")
        return await handler(request)

    def _is_our_host(self, host: str) -> bool:
        """Never a name that a stranger's DNS could point here."""
        name, colon, port = host.rpartition(":")
        name = name if colon and port.isdecimal() else host
        try:
            return name == "localhost" or ip_address(name).is_loopback or self._token is not None
        except ValueError:
            return False


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
