"""Waiting for the browser, at no cost to the sink."""

from collections.abc import Callable

from conformance.hosts.page import HostError
from conformance.instruments import clock

LIMIT = 30.0
_USUAL = 0.05  # not held, or a sink that spins on the page for ever would never count as hung


def wait_for_browser(condition: Callable[[], object], to: str) -> None:
    """A slow browser is not a hang of the sink's, even if the sink's code is what waits here."""
    if not clock.wait_for(condition, _USUAL) and not clock.hold(condition, LIMIT):
        raise HostError(f"The browser did not {to} within {LIMIT:g} s.")
