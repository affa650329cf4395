"""Keep web pages away from a server on loopback."""

from __future__ import annotations

import re

from aiohttp import web
from aiohttp.typedefs import Handler

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)


@web.middleware
async def refuse_foreign(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A foreign Host is DNS rebinding; a foreign Origin is a page spending the user's money."""
    host = request.headers.get("Host", "")
    if not _LOOPBACK_HOST.fullmatch(host):
        return _refusal("Host")
    is_cross_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if is_cross_site or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        return _refusal("Origin")
    return await handler(request)


def _refusal(header: str) -> web.Response:
    message = f"scrimp refuses a foreign {header}; call it directly, at 127.0.0.1"
    error = {"type": "permission_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=403)
