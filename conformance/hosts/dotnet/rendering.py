"""Takes a managed sink's render calls to the kit's render function."""

import ctypes
import traceback
from typing import Any

from conformance.hosted_sink import RenderError
from conformance.hosts.dotnet import bridge, errors, meter, places
from conformance.instruments import threads
from conformance.instruments.source import Place
from reference_sink import AudioRender

_renders: list[AudioRender] = []
_sites: dict[int, Place] = {}


class Thrown:
    on_purpose = False
    """The kit has thrown an exception out of render."""


def delegate(delegate_type: Any, render: AudioRender) -> Any:
    _renders.append(render)
    return bridge.render_delegate(delegate_type, len(_renders) - 1)


def _caller() -> Place:
    if (site := bridge.render_site()) not in _sites:
        _sites[site] = places.culprit(places.stack()) or places.UNKNOWN
    return _sites[site]


def _may_throw(thread: threads.ThreadState) -> bool:
    """An exception that nothing catches ends a .NET process, which is no fault of the sink's."""
    on_main = thread.role == "main"
    return (on_main or errors.SURVIVABLE) and errors.would_be_caught(at_the_latest=on_main)


def _on_render(number: int, address: int, count: int) -> int:
    watching = meter.current
    stretch = watching.stop() if watching else None
    thread = threads.current()
    try:
        if not thread.has_rendered and thread.role != "main":
            thread._name = errors.thread_name() or ""
        where = _caller()
        if watching:
            watching.judge(stretch, where, "before it calls render here")
        buffer = (ctypes.c_char * (4 * count)).from_address(address) if count else bytearray()
        places.stand_in(where)(_renders[number], buffer)
    except RenderError:
        if _may_throw(thread):
            Thrown.on_purpose = True
            return 1
    except Exception:
        traceback.print_exc()  # ctypes would too, but would then give the sink any result
    finally:
        if watching:
            watching.start()
    return 0


bridge.on_render.set(_on_render)
