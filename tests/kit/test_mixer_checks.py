"""The checks of the mixer can fail: each is shown a mixer with its fault."""

from tests.kit.running import certify

FAULTY = """
import threading
from reference_mixer import Mixer
from reference_sink import PumpSink

render, step, lock = Mixer.render, Mixer.step, threading.Lock()

def faulty_render(self, buffer):
    with lock:
        render(self, buffer)
    buffer.copy()
    buffer[:1] = 0

def faulty_step(self):
    with lock:
        step(self)

Mixer.render, Mixer.step = faulty_render, faulty_step
"""


def test_a_faulty_mixer_fails_each_of_its_checks(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    run = certify("faulty:PumpSink", "-k", "mixer- or scene-", cwd=tmp_path)
    assert len(run.checks("failed")) == len(run.sink["checks"]) == 4, run.output
    assert "could not return" in run.check("mixer-shares-no-lock")["message"]
    assert run.check("scene-matches-offline-render")["difference"]["frame"] > 0
