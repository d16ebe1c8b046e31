"""Request authentication and security headers."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    """Accept only same-origin requests for a loopback host whose path starts with the token.

    The token is not a cookie, because a browser sends cookies to every port of a host.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._port = app, port
        self._token = secrets.token_urlsafe(24)
        self._ticket: str | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._port}/{self._token}/"

    def create_single_use_url(self) -> str:
        """Return a URL that redirects to `url` once, since other users can read a browser's arguments."""
        self._ticket = secrets.token_urlsafe(24)
        return f"http://{HOST}:{self._port}/{self._ticket}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        handler = self._get_early_response(scope) or self._app
        await handler(dict(scope, root_path=f"/{self._token}"), receive, send_with_headers)

    def _get_early_response(self, scope: Scope) -> Response | None:
        """Return a 403 response or a redirect, or None if the request may reach the application."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if host not in (f"{name}:{self._port}".removesuffix(":80") for name in (HOST, "localhost")):
            return _create_forbidden_response("This page answers only to its own address.")
        if origin not in (None, f"http://{host}") or headers.get("sec-fetch-site") in (
            "cross-site",
            "same-site",
        ):
            return _create_forbidden_response(
                "This page takes no requests from other pages. Paste its address into the browser."
            )
        prefix, slash, _ = scope["path"][1:].partition("/")
        if _is_equal_secret(prefix, self._token):
            return None if slash else RedirectResponse(f"/{self._token}/")
        if self._ticket and _is_equal_secret(prefix, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/{self._token}/")
        return _create_forbidden_response("Open the whole address that `veu ui` printed.")


def _is_equal_secret(prefix: str, secret: str) -> bool:
    return secrets.compare_digest(prefix.encode(errors="replace"), secret.encode())


def _create_forbidden_response(message: str) -> Response:
    return PlainTextResponse(message, 403)
