"""A sample-exact mixer whose `render` takes no lock and allocates nothing."""

from reference_mixer.handles import Bus, Voice
from reference_mixer.mixer import Mixer, NativeRender, Stats
from reference_mixer.producer import QueueFullError
from reference_mixer.sound import Sound
from reference_mixer.spectrum import band_edges, spectrum
from reference_mixer.stream import Stream
from reference_mixer.tap import FifoTap, WindowTap

__all__ = [
    "Bus",
    "FifoTap",
    "Mixer",
    "NativeRender",
    "QueueFullError",
    "Sound",
    "Stats",
    "Stream",
    "Voice",
    "WindowTap",
    "band_edges",
    "spectrum",
]
