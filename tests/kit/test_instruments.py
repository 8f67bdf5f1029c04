"""Cases that a whole certification meets only now and then, on a busy machine."""

import sys
import time

import pytest

from conformance.instruments import files, threads, waits
from conformance.instruments.chase import Chase, Outpaced
from reports.model import SinkFacts, Span

NOTICE = ["ALSA lib pcm.c:8570:(snd_pcm_recover) ", "underrun occurred", "\n"]


@pytest.mark.skipif(sys.platform != "linux", reason="ALSA is Linux's")
@pytest.mark.parametrize(
    ("before", "written", "access"),
    [
        *[(NOTICE[:begin], NOTICE[begin:end], False) for end in (1, 2, 3) for begin in range(end)],
        (["no end of line"], NOTICE, False),
        ([], NOTICE * 100 + NOTICE[:1], False),
        ([], ["ALSA lib pcm.c:8772:(snd_pcm_recover) [error.pcm] underrun occurred\n"], False),
        (NOTICE, ["underrun occurred\n"], True),
        (NOTICE, ["\n"], True),
        ([], [*NOTICE, "late\n"], True),
    ],
)
def test_alsas_notice_is_no_file_access_however_it_is_cut(before, written, access, tmp_path):
    with open(tmp_path / "output", "wb", buffering=0) as output:
        output.write("".join(before).encode())
        watched = files.OpenFiles()
        positions = {(output.fileno(), False): output.tell()}
        output.write("".join(written).encode())
        assert watched.moved(positions) == (output.fileno() if access else None)


@pytest.mark.parametrize("sleeps", [False, True])
def test_a_loop_that_mostly_sleeps_is_not_taken_for_one_that_the_kit_holds_up(sleeps):
    thread, outpaced = threads.current(), False
    chase = Chase(SinkFacts(48_000, 2, "HOST_PUMP", 1024), limit=0)
    try:
        for _ in range(60):
            busy_until = time.thread_time() + 0.001
            while time.thread_time() < busy_until:
                pass
            waits.sleep(0.005 * sleeps)
            chase(thread, Span("render", "main", 0.0, None, 16))
    except Outpaced:
        outpaced = True
    finally:
        Chase.end(thread)
    assert outpaced != sleeps
