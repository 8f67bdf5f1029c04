"""A page in a browser of its own, really clicked, hidden and shown."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from conformance.hosts.chromium.browser import Browser
from conformance.hosts.chromium.context import NUMBER_BYTES, ChromiumContext
from conformance.hosts.chromium.patience import wait_for_browser
from conformance.hosts.chromium.server import PageServer
from conformance.hosts.page import HostedPage, HostError
from conformance.instruments import real
from reference_sink import AudioFormat


class ChromiumPage(HostedPage):
    """A new browser each time, since a page that has been clicked once stays free to play."""

    def __init__(self, program: str, name: str, scratch: str) -> None:
        super().__init__(recording=True)
        self.name = name
        self._lock = real.allocate_lock()
        self._contexts: list[ChromiumContext] = []
        self._really_hidden: bool | None = None
        self._clicks = 0
        with ExitStack() as cleanup:
            self._browser = cleanup.enter_context(closing(Browser(program, scratch)))
            self._server = cleanup.enter_context(closing(PageServer(self._on_message)))
            call = self._browser.call
            # The address goes down the pipe, since any user can read a command line.
            target = call("Target.createTarget", url=self._server.url, newWindow=True, width=200, height=200)
            self._window = call("Browser.getWindowForTarget", **target)["windowId"]
            self._session = call("Target.attachToTarget", **target, flatten=True)["sessionId"]
            self._wait(lambda: self._really_hidden is False, "show the page")
            self._cleanup = cleanup.pop_all()

    def _on_message(self, message: str | bytes | None) -> None:
        if message is None:
            self._fail("The browser's page ended unexpectedly.")
        elif isinstance(message, bytes):
            number = int.from_bytes(message[:NUMBER_BYTES], "little")
            self._context(number).on_played(message[NUMBER_BYTES:])
        else:
            self._on_news(json.loads(message))

    def _on_news(self, news: dict[str, Any]) -> None:
        match news:
            case {"number": number, "state": state}:
                self._context(number).on_state(state, "answer" in news)
            case {"hidden": hidden}:
                self._really_hidden = hidden
            case {"clicked": True}:
                self._clicks += 1
            case {"error": error}:
                self._fail(f"The browser could not do what the sink asked: {error}")

    def _fail(self, why: str) -> None:
        self.failure = self.failure or why

    def _wait(self, condition: Callable[[], object], to: str) -> None:
        try:
            wait_for_browser(lambda: self.failure or condition(), to)
        except HostError as error:
            self._fail(str(error))
        if self.failure:
            raise HostError(self.failure)

    def _context(self, number: int) -> ChromiumContext:
        with self._lock:
            return self._contexts[number]

    def _new_context(self, format: AudioFormat) -> ChromiumContext:
        with self._lock:
            context = ChromiumContext(len(self._contexts), format, self._server.send, self._wait)
            self._contexts.append(context)
        return context

    @contextmanager
    def gesture(self) -> Iterator[None]:
        self.settle()  # or a request made before the click could be carried out after it
        clicks = self._clicks
        for kind in ("mousePressed", "mouseReleased"):
            self._browser.call(
                "Input.dispatchMouseEvent", self._session, type=kind, x=5, y=5, button="left", clickCount=1
            )
        self._wait(lambda: self._clicks > clicks, "click the page")
        with super().gesture():
            yield
        self.settle()

    def set_hidden(self, hidden: bool) -> None:
        bounds = {"windowState": "minimized" if hidden else "normal"}
        self._browser.call("Browser.setWindowBounds", windowId=self._window, bounds=bounds)
        self._wait(lambda: self._really_hidden == hidden, "hide the page" if hidden else "show the page")
        super().set_hidden(hidden)

    def settle(self) -> None:
        for context in list(self._contexts):
            context.settle()

    def close(self) -> None:
        """Raises if the browser failed at any time, since the sink may have swallowed the error."""
        failure = self.failure
        self._cleanup.close()
        if failure:
            raise HostError(failure)
