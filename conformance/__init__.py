"""The conformance kit for audio sinks. `explore` finds races in any two-thread code."""

from conformance.races import Race, explore

__all__ = ["Race", "explore"]
