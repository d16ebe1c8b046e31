"""The web server process."""

import gc
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import uvicorn

from veu.errors import VeuError
from veu.files import describe_os_error
from veu.web.app import create_app
from veu.web.auth import HOST, AuthMiddleware
from veu.web.session import SessionState

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
"""SIGHUP is what closing the terminal sends."""


def serve(port: int, on_ready: Callable[[str], None], *, browser: bool) -> None:
    """Serve on the loopback `port`, with a private temporary directory, until a stop signal arrives.

    Call `on_ready` with the URL, and open it if `browser` is true. Raise `VeuError` if `port` cannot be bound.
    """
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise VeuError(
            f"Port {port}: cannot listen there ({describe_os_error(error)}). Leave out --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with (
        listener,
        tempfile.TemporaryDirectory(prefix="veu-") as temporary_directory,
        closing(SessionState(Path(temporary_directory))) as session,
    ):
        middleware = AuthMiddleware(create_app(session), listener.getsockname()[1])
        # A log would contain the token, file names, and tracebacks that quote cells.
        config = uvicorn.Config(
            middleware,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, server.handle_exit)
        gc.freeze()  # Each task ends with a garbage collection, which can skip the imported objects.
        on_ready(middleware.url)
        if browser:
            threading.Thread(
                target=webbrowser.open, args=[middleware.create_single_use_url()], daemon=True
            ).start()
        server.run([listener])
