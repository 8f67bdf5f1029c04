"""The first sink that a user would write on each library, and sound ones that are much like them."""

import ctypes
import threading

import numpy as np

from reference_sink import AudioFormat, AudioSinkSchedule


class First:
    format = AudioFormat(48_000, 2)
    schedule = AudioSinkSchedule.SINK_THREAD
    used = False

    def start(self, render):
        if not self.used:
            self.used, self.render = True, render
            self.play()

    def pump(self):
        pass

    def dispose(self):
        self.used = True
        self.close()


class Sounddevice(First):
    """Passes on PortAudio's latency, which is too low."""

    def __init__(self):
        import sounddevice

        self.stream = sounddevice.RawOutputStream(
            48_000, blocksize=512, channels=2, dtype="float32", latency=0.1, callback=self.callback
        )
        self.latency_frames = round(self.stream.latency * 48_000)  # at fault

    def callback(self, outdata, frames, time, status):
        self.render(outdata)

    def play(self):
        self.stream.start()

    def close(self):
        self.stream.stop()
        self.stream.close()


class Miniaudio(First):
    """Yields a numpy array, which pyminiaudio copies."""

    latency_frames = 3840

    def __init__(self):
        import miniaudio

        self.device = miniaudio.PlaybackDevice(miniaudio.SampleFormat.FLOAT32, 2, 48_000, buffersize_msec=20)
        self.buffer = np.zeros((8192, 2), np.float32)

    def blocks(self):
        frames = yield b""
        while True:
            block = self.buffer[:frames]
            self.render(block)
            frames = yield block

    def play(self):
        blocks = self.blocks()
        next(blocks)
        self.device.start(blocks)

    def close(self):
        self.device.close()


class Pygame(First):
    """Closes the device with pygame, which keeps the GIL while it waits for a callback that needs it."""

    latency_frames = 4096

    def __init__(self):
        from pygame._sdl2 import audio, sdl2

        sdl2.init_subsystem(sdl2.INIT_AUDIO)
        name = audio.get_audio_device_names(False)[0]
        self.device = audio.AudioDevice(name, False, 48_000, audio.AUDIO_F32, 2, 512, 0, self.callback)

    def callback(self, device, stream):
        self.render(stream)

    def play(self):
        self.device.pause(0)

    def close(self):
        self.device.close()  # at fault


class PygameClosedByCtypes(Pygame):
    def __init__(self):
        super().__init__()
        import pygame.base

        self.sdl, self.id = ctypes.CDLL(pygame.base.__file__), self.device.deviceid  # pygame's own SDL

    def close(self):
        if self.id:
            self.sdl.SDL_CloseAudioDevice(self.id)
            self.device.close()  # or its finalizer would close the next device that gets this id
            self.id = 0


class BlockingWrite(First):
    """A sound one: after a late block, ALSA itself prints a notice from inside `write`."""

    latency_frames = 6144

    def __init__(self):
        import sounddevice

        self.stream = sounddevice.OutputStream(48_000, 512, channels=2, dtype="float32", latency=0.05)
        self.block = np.zeros((512, 2), np.float32)
        self.stopping, self.thread = False, threading.Thread(target=self.run)

    def run(self):
        while not self.stopping:
            self.render(self.block)
            self.stream.write(self.block)

    def play(self):
        self.stream.start()
        self.thread.start()

    def close(self):
        self.stopping = True
        if self.thread.ident:
            self.thread.join()
        self.stream.close()
