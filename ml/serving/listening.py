"""Who can reach the server."""

import ipaddress
import signal
import socket
from contextlib import suppress
from typing import TYPE_CHECKING

from ml.errors import UserError

if TYPE_CHECKING:
    from fastapi import FastAPI


def reserve(host: str, port: int, key: str | None) -> socket.socket:
    """Taken before the model loads, so that a mistake shows at once."""
    if key is not None and not (key.isascii() and key.isprintable() and key and key == key.strip()):
        raise UserError("A key goes in a header. Choose one of ASCII letters, digits and signs.")
    if not key and not _is_loopback(host):
        raise UserError(
            f"Other machines could reach {host}. Set a key in ETHAI_API_KEY, or leave out --host."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from None


def host_in_url(listener: socket.socket) -> str:
    host: str = listener.getsockname()[0]
    return f"[{host}]" if listener.family == socket.AF_INET6 else host


def listen(app: "FastAPI", listener: socket.socket, key: str | None) -> None:
    """Until Ctrl-C or SIGTERM, after which the requests under way are still answered."""
    import uvicorn
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    if not key:  # or a web page could reach it, under a name that resolves to loopback
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", host_in_url(listener)])
    # Asyncio sets this only on sockets of its own making. Without it each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
