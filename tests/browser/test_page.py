"""The page itself, without a sink."""

import signal
from contextlib import suppress

import numpy as np
import psutil
import pytest

from conformance.hosts.chromium import patience
from conformance.hosts.page import HostError
from conformance.instruments.noise import noise
from reference_sink import AudioFormat
from tests.browser.processes import browser_in, eventually, signal_all, working_in

STEREO = AudioFormat(48_000, 2)


def test_only_a_click_lets_audio_start_and_then_it_always_may(page):
    early = page.create_audio_context(STEREO)
    early.resume()
    early.post(noise(256, 2))
    assert early.state == "suspended"
    with page.gesture():
        inside = page.create_audio_context(STEREO)
    assert (early.state, early.queued_frames, inside.state) == ("suspended", 256, "running")
    early.resume()
    assert (early.state, page.create_audio_context(STEREO).state) == ("running", "running")


def test_the_worklet_plays_each_format_to_the_bit_and_without_padding(page):
    with page.gesture():
        formats = [STEREO, AudioFormat(44_100, 1), AudioFormat(8_000, 2), AudioFormat(96_000, 6)]
        contexts = {format: page.create_audio_context(format) for format in formats}
    for format, context in contexts.items():
        frames = noise(1500, format.channels)
        for block in np.split(frames, [1, 1, 128, 700]):  # with the queue running dry after each
            context.post(block)
            eventually(lambda: not context.queued_frames)  # noqa: B023
        assert np.array_equal(context.played(), frames)


def test_state_shows_each_request_at_once_and_the_queue_drains_only_while_running(page):
    with page.gesture():
        context = page.create_audio_context(STEREO)
    frames = noise(48_000 * 20, 2)
    context.post(frames)
    page.set_hidden(True)
    assert (page.hidden, context.state) == (True, "running")
    eventually(lambda: context.queued_frames < len(frames))
    context.suspend()
    assert context.state == "suspended"
    queued = context.queued_frames
    page.set_hidden(False)
    assert (page.hidden, context.queued_frames) == (False, queued)
    for _ in range(5):
        context.suspend()
        context.resume()
    assert context.state == "running"
    eventually(lambda: context.queued_frames < queued)
    for request in (context.close, context.close, context.resume, context.suspend):
        request()
        assert context.state == "closed"
    assert np.array_equal(context.played(), frames[: len(frames) - context.queued_frames])


def test_a_format_that_the_browser_refuses_is_a_failure_of_the_host(page):
    page.create_audio_context(AudioFormat(48_000, 33))
    with pytest.raises(HostError, match=r"NotSupportedError.*33"):
        page.settle()
    with pytest.raises(HostError, match="NotSupportedError"):
        page.close()


def test_a_browser_that_stays_frozen_is_given_up_and_removed(page, tmp_path, monkeypatch):
    with page.gesture():
        context = page.create_audio_context(STEREO)
    signal_all(browser_in(tmp_path), signal.SIGSTOP)
    monkeypatch.setattr(patience, "LIMIT", 0.1)
    with pytest.raises(HostError, match="did not go on playing"):
        eventually(lambda: context.queued_frames)
    with pytest.raises(HostError):
        page.close()
    assert not list(tmp_path.iterdir())
    eventually(lambda: not working_in(tmp_path))


def test_the_browser_listens_on_no_port_and_shows_no_secret(page, tmp_path):
    processes = working_in(tmp_path)
    assert len(processes) > 2
    secret = page._server.url.split("/")[3]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            assert secret not in " ".join(process.cmdline())
            assert psutil.CONN_LISTEN not in [each.status for each in process.net_connections("tcp")]
    [folder] = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o077 == 0
