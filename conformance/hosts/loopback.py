"""A virtual sound card that the kit can listen to: a private PulseAudio daemon with a null sink.

Each process that runs a sink has its own, so that no other sink is heard in it.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from conformance.hosts.page import HostError
from conformance.instruments import clock

_PACKAGES = "On Debian or Ubuntu: apt install pulseaudio pulseaudio-utils libasound2-plugins"
_PATIENCE = 10.0
_PERIOD_MS = 10
RECORDING_MS = 5
"""The size of the pieces in which the output is recorded."""

# All of ALSA's configuration, in place of the system's and the user's: no card can be opened.
_ALSA = "".join(f"{kind}.{name}.type pulse\n" for kind in ("pcm", "ctl") for name in ("default", "pulse"))
_CLIENT = "autospawn = no\nenable-shm = no\n"
_USERS_SETTINGS = ("PULSE_", "ALSA_CONFIG_", "SDL_AUDIO", "AUDIODEV", "PIPEWIRE_", "JACK_")


def unavailable() -> str | None:
    """Why there can be no loopback device on this machine."""
    if sys.platform != "linux":
        return "--sink-loopback works on Linux only."
    if missing := [name for name in ("pulseaudio", "pactl", "parec") if not shutil.which(name)]:
        return f"--sink-loopback needs PulseAudio, and cannot find {', '.join(missing)} on PATH. {_PACKAGES}"
    return None


def advice(error: str, loopback: bool) -> str:
    """A line to add to a sink's error, if that reads as if it found no device."""
    pattern = r"device|driver|backend|sound ?card|speaker|alsa|pulseaudio|connection refused"
    raised = error.partition("\n")[0].partition(" raised ")[2]
    if not re.search(pattern, raised, re.IGNORECASE) or raised.startswith(("ModuleNotFound", "Import")):
        return ""
    if loopback:
        return f"\nThe loopback is the default device. ALSA reaches it through a plugin. {_PACKAGES}"
    return "\nIf this machine has no sound card, --sink-loopback gives the sink a virtual one."


class Recording:
    """What has come out of the device, silence included. Another process writes it, so it needs no GIL."""

    def __init__(self, file: BinaryIO, channels: int, wait: Callable[[Callable[[], bool]], None]) -> None:
        self._file, self._channels, self._wait = file, channels, wait
        self._first = 0

    @property
    def frames(self) -> int:
        return os.fstat(self._file.fileno()).st_size // (4 * self._channels) - self._first

    def played(self) -> NDArray[np.float32]:
        size = 4 * self._channels
        data = os.pread(self._file.fileno(), self.frames * size, self._first * size)
        return np.frombuffer(data, np.float32).reshape(-1, self._channels)

    def wait(self, frames: int) -> None:
        """Let so many more frames come out."""
        goal = self.frames + frames
        self._wait(lambda: self.frames >= goal)

    def begin_after_silence(self, frames: int) -> None:
        """Skip what an earlier sink has left in a queue."""
        for _ in range(40):
            self.wait(frames)
            sounding = self.played().any()
            self._first += self.frames
            if not sounding:
                return
        raise HostError("The loopback device was playing before the sink had been built.")


class Loopback:
    """Until it is closed, it is the only device that this process and its children find."""

    name = "loopback device"

    def __init__(self, scratch: str) -> None:
        self._module = ""
        self._layout: tuple[int, int, str] | None = None
        with ExitStack() as self._undo:
            self._folder = Path(scratch, "loopback")
            self._folder.mkdir(0o700)
            # A second name for the folder, which fits a socket's 108 bytes and needs no quoting.
            handle = os.open(self._folder, os.O_RDONLY)
            self._undo.callback(os.close, handle)
            short = f"/proc/{os.readlink('/proc/self')}/fd/{handle}"
            self._start_daemon(short)
            self._point_process_at(short)
            self._pacemaker = self._undo.enter_context(ExitStack())
            self._set_layout(48_000, 2, "")
            self._undo = self._undo.pop_all()

    def close(self) -> None:
        self._undo.close()

    def _start_daemon(self, folder: str) -> None:
        (self._folder / "client.conf").write_text(_CLIENT)
        (self._folder / "alsa.conf").write_text(_ALSA)
        (self._folder / "daemon.conf").touch()
        (self._folder / "cookie").write_bytes(os.urandom(256))
        self._client = {
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_CLIENTCONFIG": f"{folder}/client.conf",
            "PULSE_COOKIE": f"{folder}/cookie",
            "PULSE_RUNTIME_PATH": str(self._folder),
        }
        self._own = {
            **{name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
            **self._client,
            "HOME": str(self._folder),
            "PULSE_CONFIG": f"{folder}/daemon.conf",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",  # where it would claim the name of the user's server
        }
        command = [
            *("pulseaudio", "-n", "--daemonize=no", "--use-pid-file=no", "--exit-idle-time=-1"),
            *("--disable-shm=yes", "--realtime=no", "--high-priority=no"),
            *("--log-target=stderr", "--log-level=error"),
            f"--load=module-native-protocol-unix socket={folder}/socket auth-cookie={folder}/cookie",
            "--load=module-cli exit_on_eof=1",  # so that it ends with this process, however that ends
        ]
        self._daemon = self._undo.enter_context(
            self._running(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        )
        self._wait((self._folder / "socket").exists, self._daemon)

    def _point_process_at(self, folder: str) -> None:
        """In the real environment, which native libraries and other runtimes read."""
        ours = {
            **self._client,
            "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
            "SDL_AUDIODRIVER": "pulseaudio",
            "SDL_AUDIO_DRIVER": "pulseaudio",
            "ALSOFT_DRIVERS": "pulse",
            "PIPEWIRE_REMOTE": f"{folder}/none",
            "JACK_DEFAULT_SERVER": "audiosink-none",
            "JACK_NO_START_SERVER": "1",
        }
        theirs = [name for name in os.environ if name.startswith(_USERS_SETTINGS) or name in ours]
        self._undo.callback(os.environ.update, {name: os.environ.pop(name) for name in theirs})
        os.environ.update(ours)
        for name in ours:
            self._undo.callback(os.environ.pop, name, None)

    @contextmanager
    def _running(self, command: list[str], **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
        try:
            with (self._folder / "log").open("ab") as log:
                process = subprocess.Popen(command, env=self._own, stderr=log, **streams)
        except OSError as error:
            raise self._failure(str(error)) from None
        with process:
            try:
                yield process
            finally:
                process.kill()

    def _recorder(
        self, to: BinaryIO | int, period_ms: int
    ) -> AbstractContextManager[subprocess.Popen[bytes]]:
        assert self._layout
        layout = f"--rate={self._layout[0]}", f"--channels={self._layout[1]}", "--no-remap"
        command = ["parec", "--raw", "--format=float32ne", f"--latency-msec={period_ms}", *layout]
        return self._running(command, stdin=subprocess.DEVNULL, stdout=to)

    def _failure(self, what: str) -> HostError:
        said = (self._folder / "log").read_text(errors="replace").splitlines()[-4:]
        return HostError("\n".join([f"The {self.name} failed: {what}.", *said]))

    def _wait(self, condition: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
        clock.wait_for(lambda: condition() or process.poll() is not None, _PATIENCE)
        if not condition():
            assert isinstance(process.args, list)
            how = "does not respond" if process.poll() is None else "has ended"
            raise self._failure(f"{process.args[0]} {how}")

    def _ask(self, *words: str) -> str:
        with self._running(["pactl", *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as pactl:
            self._wait(lambda: pactl.poll() == 0, pactl)
            assert pactl.stdout
            return pactl.stdout.read().decode(errors="replace")

    def _set_layout(self, sample_rate: int, channels: int, speakers: str) -> None:
        if self._layout == (sample_rate, channels, speakers):
            return
        self._pacemaker.close()  # or the new sink would change to its rate
        # With rewinds, the first frames of a stream are lost to the recording.
        sink = f"format=float32le rate={sample_rate} channels={channels} norewinds=1"
        sink += f" channel_map={speakers}" * bool(speakers)
        previous, self._module = self._module, self._ask("load-module", "module-null-sink", sink).strip()
        if previous:
            self._ask("unload-module", previous)  # its streams move to the new one
        self._layout = sample_rate, channels, speakers
        # Left alone, the null sink takes up to 50 ms at a time: a stream would start that late, which hides
        # as much lead, or be drawn that far ahead of the clock. It keeps the pace of its fastest client.
        self._pacemaker.enter_context(self._recorder(subprocess.DEVNULL, _PERIOD_MS))

    def streams(self) -> list[str]:
        """The speaker positions of each stream that is open on the device."""
        return re.findall(r"^\tChannel Map: (\S+)", self._ask("list", "sink-inputs"), re.MULTILINE)

    @contextmanager
    def recording(self, sample_rate: int, channels: int, speakers: str = "") -> Iterator[Recording]:
        """Give the device this format, so that PulseAudio converts nothing, and record it."""
        self._set_layout(sample_rate, channels, speakers)
        with (self._folder / "recording").open("w+b") as file, self._recorder(file, RECORDING_MS) as parec:
            recording = Recording(file, channels, lambda condition: self._wait(condition, parec))
            recording.begin_after_silence(sample_rate // 20)
            if f" {channels}ch {sample_rate}Hz" not in self._ask("list", "short", "sinks"):
                raise self._failure(f"it does not keep to {channels} channels at {sample_rate} Hz")
            yield recording
