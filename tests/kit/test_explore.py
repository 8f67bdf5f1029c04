import threading
import time

import pytest

from conformance import explore, races


class Counter:
    def __init__(self):
        self.value = 0
        self.lock, self.other = threading.Lock(), threading.Lock()

    def add(self):
        value = self.value
        self.value = value + 1

    def add_under_lock(self):
        with self.lock:
            self.add()

    def is_two(self):
        assert self.value == 2

    def one_way(self):
        with self.lock:  # noqa: SIM117
            with self.other:
                pass

    def other_way(self):
        with self.other:  # noqa: SIM117
            with self.lock:
                pass


def test_finds_a_lost_update_and_repeats_it():
    race = explore(Counter, Counter.add, Counter.add, check=Counter.is_two)
    for found in (race, race.replay(), race.replay()):
        assert isinstance(found.error, AssertionError)
        [paused] = [line for line in found.lines if "paused" in line.note]
        assert paused.source == "self.value = value + 1"


def test_passes_the_same_under_a_lock():
    assert explore(Counter, Counter.add_under_lock, Counter.add_under_lock, check=Counter.is_two) is None


def test_finds_a_deadlock():
    race = explore(Counter, Counter.one_way, Counter.other_way, timeout=0.5)
    assert isinstance(race.error, TimeoutError)
    assert {line.source for line in race.lines if "stuck" in line.note} == {
        "with self.other:",
        "with self.lock:",
    }


def test_one_function_may_wait_for_the_other():
    assert explore(threading.Event, threading.Event.wait, lambda event: event.set()) is None


def test_refuses_a_function_that_is_too_long(monkeypatch):
    monkeypatch.setattr(races, "MAX_PAUSES", 1)
    with pytest.raises(ValueError, match="add runs over 1 lines"):
        explore(Counter, Counter.add, Counter.add)


def test_puts_python_back_as_it_was():
    before = threading.Lock, threading.Thread.join, time.sleep, time.monotonic
    explore(Counter, Counter.add, Counter.add)
    assert (threading.Lock, threading.Thread.join, time.sleep, time.monotonic) == before
