"""OpenAL Soft's loopback device, set up to do the same work as the reference mixer and no more."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_uint, c_void_p
from functools import partial

import numpy as np

# From al.h, alc.h and alext.h.
PITCH, LOOPING, BUFFER, GAIN, SOURCE_STATE, PLAYING = 0x1003, 0x1007, 0x1009, 0x100A, 0x1010, 0x1012
VERSION, FLOAT32_FORMATS = 0xB002, {1: 0x10010, 2: 0x10011}
NUM_RESAMPLERS, SOURCE_RESAMPLER, RESAMPLER_NAME = 0x1210, 0x1212, 0x1213
FREQUENCY, MONO_SOURCES, STEREO_SOURCES, MAX_SENDS = 0x1007, 0x1010, 0x1011, 0x20003
FORMAT_CHANNELS, FORMAT_TYPE, HRTF, LIMITER, STEREO, FLOAT = 0x1990, 0x1991, 0x1992, 0x199A, 0x1501, 0x1406


class OpenAL:
    """One build of the library."""

    def __init__(self, path):
        self.al = al = ctypes.CDLL(path)
        al.alcLoopbackOpenDeviceSOFT.restype = al.alcCreateContext.restype = c_void_p
        al.alGetString.restype = al.alGetStringiSOFT.restype = c_char_p
        al.alcCreateContext.argtypes = [c_void_p, POINTER(c_int)]
        al.alSourcef.argtypes = [c_uint, c_int, c_float]


class Loopback:
    """A device that loops each of `sounds` at its pitch."""

    def __init__(self, library, sample_rate, sounds, pitches, volume):
        self.al = al = library.al
        self.device = c_void_p(al.alcLoopbackOpenDeviceSOFT(None))
        settings = {FREQUENCY: sample_rate, FORMAT_CHANNELS: STEREO, FORMAT_TYPE: FLOAT}
        settings |= {
            HRTF: 0,
            LIMITER: 0,
            MAX_SENDS: 0,
            MONO_SOURCES: len(sounds),
            STEREO_SOURCES: len(sounds),
        }
        flat = [number for pair in settings.items() for number in pair] + [0]
        self.context = c_void_p(al.alcCreateContext(self.device, (c_int * len(flat))(*flat)))
        assert al.alcMakeContextCurrent(self.context)
        self.version = al.alGetString(VERSION).decode().split()[-1]
        names = [al.alGetStringiSOFT(RESAMPLER_NAME, i) for i in range(al.alGetInteger(NUM_RESAMPLERS))]
        self.sources, self.buffers = (c_uint * len(sounds))(), (c_uint * len(sounds))()
        al.alGenSources(len(sounds), self.sources)
        al.alGenBuffers(len(sounds), self.buffers)
        for source, buffer, sound, pitch in zip(self.sources, self.buffers, sounds, pitches, strict=True):
            data = c_void_p(sound.samples.ctypes.data)
            al.alBufferData(
                buffer, FLOAT32_FORMATS[sound.channels], data, sound.samples.nbytes, sound.sample_rate
            )
            for key, value in ((BUFFER, buffer), (LOOPING, 1), (SOURCE_RESAMPLER, names.index(b"Linear"))):
                al.alSourcei(source, key, value)
            al.alSourcef(source, PITCH, pitch)
        self.set_volume(volume)
        al.alSourcePlayv(len(sounds), self.sources)
        assert al.alGetError() == 0

    def set_volume(self, volume):
        for source in self.sources:
            self.al.alSourcef(source, GAIN, volume)

    def renderer(self, block: np.ndarray):
        """The cheapest call that ctypes offers: its arguments are converted beforehand."""
        return partial(self.al.alcRenderSamplesSOFT, self.device, c_void_p(block.ctypes.data), len(block))

    def playing(self):
        state, count = c_int(), 0
        for source in self.sources:
            self.al.alGetSourcei(source, SOURCE_STATE, byref(state))
            count += state.value == PLAYING
        return count

    def close(self):
        self.al.alDeleteSources(len(self.sources), self.sources)
        self.al.alDeleteBuffers(len(self.buffers), self.buffers)
        self.al.alcMakeContextCurrent(None)
        self.al.alcDestroyContext(self.context)
        self.al.alcCloseDevice(self.device)
