"""Keeps other sites' pages from reaching the UI through the user's browser.

Listening on loopback does not do that: a page may post to 127.0.0.1, open a websocket to it, or
point its own host name at it.
"""

import re
from collections.abc import Mapping
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port will do, since an SSH tunnel or a container may change it.
_LOOPBACK = r"(?:127\.0\.0\.1|localhost|\[::1\])(:\d+)?"
_REFUSAL = "This server answers only its own pages, at 127.0.0.1 or localhost."


def is_own_request(path: str, headers: Mapping[str, str]) -> bool:
    host = re.fullmatch(_LOOPBACK, headers.get("host", "").lower())
    if host is None:
        return False
    if "origin" in headers:
        origin = re.fullmatch(f"https?://{_LOOPBACK}", headers["origin"].lower())
        return origin is not None and origin[1] == host[1]
    # An image or a link sends no Origin, and Dagster runs GraphQL that comes in a URL.
    if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return headers.get("sec-fetch-dest") == "document" and not path.startswith("/graphql")
    return True


def guarded(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_own_request(scope["path"], Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send)

    return serve


def guard_uvicorn() -> None:
    """Guard whatever this process serves. Dagster's webserver takes no middleware of its own."""
    configure = uvicorn.Config.__init__

    def configure_guarded(config: uvicorn.Config, app: ASGIApp, *rest: Any, **options: Any) -> None:
        configure(config, guarded(app), *rest, **options)

    uvicorn.Config.__init__ = configure_guarded  # type: ignore[assignment]
