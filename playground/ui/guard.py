"""What is refused before Gradio reads a request."""

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from playground.ui.hosting import Hosting, is_loopback


class Guard:
    def __init__(self, app: ASGIApp, hosting: Hosting) -> None:
        self._app = RequestBodyLimitMiddleware(app, hosting.limits.body_bytes)  # for a body that declares no length
        self._hosting = hosting

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        hosting, length = self._hosting, headers.get("content-length", "")
        if length.isdecimal() and int(length) > hosting.limits.body_bytes:
            message = (
                f"The request's {int(length):,} bytes are more than the limit of "
                f"{hosting.limits.body_bytes:,}. Send less."
            )
            return JSONResponse({"error": message}, 413)
        # Any web page can point a name of its own at 127.0.0.1, and would then be taken for this machine's owner.
        host = headers.get("host", "").lower()
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host
        if not (hosting.public or is_loopback(name) or name in hosting.other_names):
            message = (
                "This playground is private. To reach it by this name, start it with --public or --allow-host NAME."
            )
            return JSONResponse({"error": message}, 403)
        return None
