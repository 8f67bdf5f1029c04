"""The oracle: what the mixer should play, in plain float64 numpy, one simulation step at a time."""

import numpy as np


class Ramp:
    def __init__(self, value):
        self.now = self.target = np.ones(2) * value
        self.ahead = np.empty((0, 2))

    def aim(self, target, frames):
        self.target = np.ones(2) * target
        self.ahead = np.linspace(self.now, self.target, frames + 1)[1:]
        self.now = self.now if frames else self.target

    def take(self, frames):
        gains = np.concatenate([self.ahead, np.tile(self.target, (frames, 1))])[:frames]
        self.now, self.ahead = gains[-1], self.ahead[frames:]
        return gains


class Node:
    """What a voice and a bus have in common."""

    def __init__(self, mixer, parent, volume=1.0, pan=0.0, pitch=1.0):
        self.mixer, self.volume, self.pan, self.pitch, self.paused = mixer, volume, pan, pitch, False
        self.lineage = [self, *(parent.lineage if parent else [])]
        self.gain, self.sounded = Ramp(self.level()), False

    def level(self):
        return self.volume * np.minimum(1, [1 - self.pan, 1 + self.pan]) * (not self.paused)

    def set(self, **changes):
        before = self.paused, *np.float32(self.level())
        vars(self).update(changes)
        if before != (self.paused, *np.float32(self.level())):
            heard = any(voice.sounded and self in voice.lineage for voice in self.mixer.voices)
            self.gain.aim(self.level(), self.mixer.ramp * heard)

    def pause(self):
        self.set(paused=True)

    def resume(self):
        self.set(paused=False)

    def pass_time(self, frames):
        self.moving = np.arange(frames) < (len(self.gain.ahead) if self.paused else frames)
        self.gains = self.gain.take(frames)


class Voice(Node):
    def __init__(self, mixer, sound, volume, pan, pitch, loop, bus, priority):
        super().__init__(mixer, bus, volume, pan, pitch)
        self.sound, self.loop, self.priority = sound, loop, priority
        self.position, self.fade, self.stopping, self.stolen = 0.0, Ramp(1), False, False

    @property
    def active(self):
        return self in self.mixer.voices and not self.stolen

    def set(self, **changes):
        if self.active:
            super().set(**changes)

    def stop(self, fade=None):
        frames = self.mixer.ramp * self.sounded if fade is None else round(fade * self.mixer.rate)
        if self.active and frames == 0:
            self.mixer.voices.remove(self)
        elif self.active and (not self.stopping or frames < len(self.fade.ahead)):
            self.stopping = True
            self.fade.aim(0, frames)

    def render(self, frames):
        self.pass_time(frames)
        moving = np.all([node.moving for node in self.lineage], axis=0)
        gains = np.prod([node.gains for node in self.lineage], axis=0) * self.fade.take(frames)
        samples, speed = self.sound.samples, self.pitch * (self.sound.sample_rate / self.mixer.rate)
        at = self.position + round(speed * 2**32) / 2**32 * np.append(0, np.cumsum(moving))
        at = at % len(samples) if self.loop else at
        padded = np.concatenate([samples, samples[:1] * self.loop]) * np.ones(2)
        values = np.stack([np.interp(at[:-1], np.arange(len(padded)), side) for side in padded.T], axis=1)
        self.position, self.sounded = at[-1], self.sounded or moving.any()
        if self.position >= len(samples) or (self.stopping and not len(self.fade.ahead)):
            self.mixer.voices.remove(self)
        return values * gains * moving[:, None]


class ModelMixer:
    def __init__(self, format, delay_frames, max_voices, steps_per_second):
        self.rate, self.channels, self.delay = format.sample_rate, format.channels, delay_frames
        self.max_voices, self.steps_per_second = max_voices, steps_per_second
        self.ramp, self.voices, self.steps = round(0.005 * self.rate), [], []
        self.buses = {"master": Node(self, None)}
        self.bus = self.buses.get
        self.add_bus("sfx")
        self.add_bus("music")

    def add_bus(self, name, parent="master", volume=1.0):
        self.buses[name] = Node(self, self.buses[parent], volume)

    def play(self, sound, volume=1.0, pan=0.0, pitch=1.0, loop=False, bus="sfx", priority=0):
        voice = Voice(self, sound, volume, pan, pitch, loop, self.buses[bus], priority)
        active = [other for other in self.voices if other.active]
        if len(active) == self.max_voices:
            victim = min(active, key=lambda other: other.priority)
            if victim.priority > priority:
                return voice
            victim.stop()
            victim.stolen = True
        if len(self.voices) == 2 * self.max_voices:
            self.voices.remove(next(other for other in self.voices if other.stolen))
        self.voices.append(voice)
        return voice

    def step(self):
        start, end = (int((len(self.steps) + n) * self.rate // self.steps_per_second) for n in (0, 1))
        for bus in self.buses.values():
            bus.pass_time(end - start)
        self.steps.append(sum((v.render(end - start) for v in list(self.voices)), np.zeros((end - start, 2))))

    def output(self):
        stereo = np.concatenate([np.zeros((self.delay, 2)), *self.steps])
        if self.channels == 1:
            return stereo.mean(axis=1, keepdims=True).clip(-1, 1)
        return np.pad(stereo, ((0, 0), (0, self.channels - 2))).clip(-1, 1)
