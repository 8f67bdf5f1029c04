"""A private Chromium, driven over a pipe that no other process can open."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from conformance.hosts.chromium import keeper
from conformance.hosts.chromium.patience import wait_for_browser
from conformance.hosts.page import HostError

_FEATURES_OFF = (  # they only cost time
    "AudioServiceOutOfProcess",
    "OptimizationHints",
    "SpareRendererForSitePerProcess",
    "Translate",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "InitialWebUI",
    "WebUIReloadButton",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-audio-output",  # a device that keeps time, and leads to no speaker
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-renderer-backgrounding",  # or a busy machine would starve a hidden page
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--no-first-run",
    "--no-startup-window",
    "--password-store=basic",
    "--use-mock-keychain",
    f"--disable-features={','.join(_FEATURES_OFF)}",
)


class Browser:
    """Everything that it writes is in one new folder under `scratch`. For use by one thread."""

    def __init__(self, program: str, scratch: str) -> None:
        folder = tempfile.mkdtemp(prefix="chromium-", dir=scratch)
        self._log = Path(folder, "log")
        self._received = b""
        self._calls = 0
        command = [program, *_FLAGS, f"--user-data-dir={folder}/profile"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")  # without which it refuses to run as root
        # TMPDIR is relative because Chromium makes a socket there, whose path must be short.
        homes = {"XDG_CONFIG_HOME": folder, "XDG_CACHE_HOME": folder, "XDG_DATA_HOME": folder, "TMPDIR": "."}
        theirs, self._lifeline = os.pipe()
        with self._log.open("wb") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(theirs), folder, *command],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[theirs],
                cwd=folder,
                env=os.environ | homes,
                start_new_session=True,  # so that it outlives a killed worker, and can clean up
            )
        os.close(theirs)
        assert self._keeper.stdin and self._keeper.stdout
        self._requests, self._replies = self._keeper.stdin, self._keeper.stdout
        os.set_blocking(self._replies.fileno(), False)

    def call(self, method: str, session: str | None = None, **parameters: Any) -> Any:
        """Call a method of the DevTools protocol, and return its result."""
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters}
        try:
            self._requests.write(
                json.dumps(request | ({"sessionId": session} if session else {})).encode() + b"\0"
            )
        except OSError:
            raise self._died() from None
        reply: dict[str, Any] = {}

        def answered() -> bool:
            for message in self._messages():
                if message.get("id") == self._calls:
                    reply.update(message)
            return bool(reply)

        wait_for_browser(answered, f"answer {method}")
        if "error" in reply:
            raise HostError(f"The browser refused {method}: {reply['error']['message']}")
        return reply["result"]

    def _messages(self) -> list[dict[str, Any]]:
        more = self._replies.read(1 << 16)
        if more == b"":
            raise self._died()
        *whole, self._received = (self._received + (more or b"")).split(b"\0")
        return [json.loads(each) for each in whole]

    def _died(self) -> HostError:
        lines = self._log.read_text(errors="replace").strip().splitlines()
        fatal = [line for line in lines if "FATAL" in line]
        said = "\n".join(fatal or lines[-3:])[-1000:]
        return HostError(f"The browser ended unexpectedly.{f' It said: {said}' * bool(said)}")

    def close(self) -> None:
        os.close(self._lifeline)
        self._keeper.wait()
        self._requests.close()
        self._replies.close()
