"""The reference mixer's side of rules 2 and 3 and of determinism. It is the yardstick."""

import queue
import tempfile
import threading
import tracemalloc
from types import FrameType
from typing import Any

import numpy as np

from conformance.catalogue import check
from conformance.findings import Failed, Finding, Inconclusive, Passed
from conformance.instruments import clock, source, tracing
from conformance.instruments.threads import ThreadState
from conformance.lab import Lab
from reference_sink import AudioFormat

_FORMAT = AudioFormat(48_000, 2)
_MIXER: dict[str, Any] = {
    "needs_sink": False,
    "needs_mixer": True,
    "fix": "This is a fault in the kit's reference mixer, not in your sink. Reinstall the kit, or report it.",
}


class _RenderAtEachLine(tracing.Observer):
    """Stops the game's thread before each new line, until another thread has rendered a frame."""

    def __init__(self, mixer: Any, output: Any) -> None:
        self._requests: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._seen: set[source.Place] = set()
        self.frames = 0
        self.fault: Failed | None = None
        threading.Thread(target=self._serve, args=(mixer, output), daemon=True).start()

    def _serve(self, mixer: Any, output: Any) -> None:
        while self._requests.get():
            mixer.render(output[self.frames : self.frames + 1])
            self.frames += 1

    def step(self, thread: ThreadState, frame: FrameType, event: str) -> None:
        if event == "line" and not self.fault and source.place(frame) not in self._seen:
            self._seen.add(source.place(frame))
            frames = self.frames
            self._requests.put(True)
            if not clock.wait_for(lambda: self.frames > frames, clock.REAL_HOLD):
                self.fault = Failed(
                    "render could not return while the game stood here.", source.blame(frame, "main")
                )

    def close(self) -> None:
        self._requests.put(False)


@check("2", seconds=0.1, **_MIXER)
def mixer_shares_no_lock(lab: Lab) -> Finding:
    """The reference mixer renders wherever the game's thread stands inside a command, and loses none."""
    from conformance import scenes

    scene, delay, frames = scenes.reference(lab.settings.seed), 4096, 32_768
    player = scenes.Player(_FORMAT, delay)
    output = np.full((frames, _FORMAT.channels), np.nan, np.float32)
    renderer = _RenderAtEachLine(player.mixer, output)
    tracing.ENTRIES.add(scenes.Player.give.__code__)
    try:
        with tracing.observing(renderer):
            for command in scene:
                tracing.enter(player.give, command)
    finally:
        renderer.close()
    if renderer.fault or not renderer.frames:
        return renderer.fault or Inconclusive("No line of the mixer's could be traced.")
    player.mixer.step()
    player.mixer.render(output[renderer.frames :])
    passed = Passed(f"It rendered at each of {renderer.frames} lines, and every command took effect.")
    return scenes.mismatch(scenes.rendered(scene, _FORMAT, delay, [frames]), output) or passed


@check("3", seconds=0.1, **_MIXER)
def mixer_allocates_nothing(lab: Lab) -> Finding:
    """The reference mixer's render allocates 0 bytes when it is given an array."""
    from conformance import scenes

    block, blocks = np.empty((256, _FORMAT.channels), np.float32), 120

    def peaks(render: Any) -> list[int]:
        found = []
        for _ in range(blocks):
            tracemalloc.clear_traces()
            render(block)
            found.append(tracemalloc.get_traced_memory()[1])
        return found

    # The same scene three times: what another thread allocates meanwhile does not fall in the same block.
    mixers = [scenes.staged(scenes.reference(lab.settings.seed), _FORMAT, 256) for _ in range(3)]
    tracemalloc.start()
    try:
        most = max(map(min, *(peaks(mixer.render) for mixer in mixers)))
        works = min(peaks(np.copy)) >= block.nbytes
    finally:
        tracemalloc.stop()
    if not works:
        return Inconclusive("tracemalloc did not see an allocation that was made to test it.")
    if most:
        return Failed(f"One render call allocated {most:,} bytes.", source.definition(mixers[0], "render"))
    return Passed(f"It allocated 0 bytes in each of {blocks} blocks, as commands arrived and voices ended.")


@check("determinism", seconds=0.5, **_MIXER)
def mixer_ignores_block_sizes(lab: Lab) -> Finding:
    """The reference mixer's output is the same to the bit however it is cut into blocks."""
    import hypothesis
    from hypothesis import configuration
    from hypothesis import strategies as st

    from conformance import scenes

    commands = st.builds(
        scenes.Command,
        st.integers(0, 1),
        st.sampled_from(scenes.ACTIONS),
        st.integers(0, 3),
        st.floats(0, 1),
        st.floats(-1, 1),
        st.floats(0.25, 4),
    )
    formats = st.builds(AudioFormat, st.sampled_from((8000, 44_100, 48_000)), st.integers(1, 3))
    tried = 0

    @hypothesis.seed(lab.settings.seed)
    @hypothesis.settings(
        max_examples=25, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(st.lists(commands, max_size=12), formats, st.lists(st.integers(0, 4096), max_size=12))
    def same(scene: list[scenes.Command], format: AudioFormat, blocks: list[int]) -> None:
        nonlocal tried
        tried += 1
        cut = [1, *blocks, 4096]
        if fault := scenes.mismatch(
            *(scenes.rendered(scene, format, 64, each) for each in ([sum(cut)], cut))
        ):
            fault.message += f" The blocks were {cut}, and the scene {scene}."
            raise fault

    with tempfile.TemporaryDirectory() as folder:  # rather than a .hypothesis folder in the user's
        configuration.set_hypothesis_home_dir(folder)
        try:
            same()
        finally:
            configuration.set_hypothesis_home_dir(None)
    return Passed(f"It was, in {tried} generated scenes and ways of cutting them.")
