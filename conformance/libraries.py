"""The versions of the audio libraries that a sink has loaded."""

import sys

_MODULES = (
    "sounddevice",
    "soundfile",
    "miniaudio",
    "pygame",
    "pyaudio",
    "sdl2",
    "soundcard",
    "rtmixer",
    "jack",
)


def audio_libraries() -> dict[str, str]:
    loaded = {name: sys.modules[name] for name in _MODULES if name in sys.modules}
    versions = {name: str(getattr(module, "__version__", "unknown")) for name, module in loaded.items()}
    if "sounddevice" in loaded:
        versions["PortAudio"] = loaded["sounddevice"].get_portaudio_version()[1]
    if "pygame" in loaded:
        versions["SDL"] = ".".join(map(str, loaded["pygame"].get_sdl_version()))
    return versions
