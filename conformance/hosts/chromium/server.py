"""Serves the page on loopback, and talks to that page and to nobody else."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from importlib import resources
from logging import Logger

from websockets.asyncio.server import ServerConnection, broadcast, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

_FILES = {"index.html": "text/html", "page.js": "text/javascript", "worklet.js": "text/javascript"}


class PageServer:
    """For one page. `receive` gets each of its messages, and then None, on the server's thread."""

    def __init__(self, receive: Callable[[str | bytes | None], None]) -> None:
        self._receive = receive
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._host = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._secret = secrets.token_urlsafe(32)
        self._origin = f"http://{self._host}"
        self.url = f"{self._origin}/{self._secret}/index.html"
        self._page: ServerConnection | None = None
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="page server", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = await serve(
            self._talk,
            sock=self._listener,
            process_request=self._answer,
            compression=None,
            max_size=None,
            open_timeout=None,  # time limits are the page's, which knows whether the machine was running
            ping_interval=None,
            logger=Logger("page server", level=100),  # apart from the sink's logging, and silent
        )
        await self._closing.wait()
        # Not a polite close, which would wait for a browser that may be stuck.
        server.server.close()
        if self._page:
            self._page.transport.abort()

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """Send a file or a refusal, or else let the page open its socket."""
        secret, _, name = request.path.removeprefix("/").partition("/")
        origins = request.headers.get_all("Origin")
        ours = (
            secrets.compare_digest(secret.encode(errors="replace"), self._secret.encode())
            and request.headers.get_all("Host") == [self._host]
            and origins in ([], [self._origin])  # a browser names none when it navigates
        )
        if ours and name in _FILES:
            text = (resources.files(__package__) / "site" / name).read_text(encoding="utf-8")
            response = connection.respond(HTTPStatus.OK, text)
            del response.headers["Content-Type"]
            response.headers["Content-Type"] = f"{_FILES[name]}; charset=utf-8"
            return response
        if ours and name == "socket" and origins and self._page is None:
            self._page = connection
            return None
        return connection.respond(HTTPStatus.FORBIDDEN, "Forbidden\n")

    async def _talk(self, page: ServerConnection) -> None:
        try:
            with suppress(ConnectionClosed):
                async for message in page:
                    self._receive(message)
        finally:
            self._receive(None)

    def send(self, message: str | bytes) -> None:
        """From any thread, once the page has spoken. It never waits."""
        assert self._page
        with suppress(RuntimeError):  # closed, and a thread of the sink's has outlived it
            self._loop.call_soon_threadsafe(broadcast, [self._page], message)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
