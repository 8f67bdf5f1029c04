"""What the kit sees inside managed code: for each instrument, faults and near misses."""

import sys

import pytest

from tests.dotnet.running import failures, run, together

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="these instruments need Linux")


def assert_judged(gallery, cases):
    """A case is a sink, its arguments, a check, and what the failure says, or None for a pass."""

    def judge(number):
        name, arguments, check, _ = cases[number]
        return run(f"{gallery}:Gallery.{name}", check, **arguments)

    for number, scheduler in together(judge, range(len(cases))).items():
        name, _, check, words = cases[number]
        failed = failures(scheduler)
        if words is None:
            assert not failed, name
            assert scheduler.records[check].finding.outcome == "passed", (name, scheduler.records[check])
        else:
            if check == "dispose-waits-for-render":  # the first run may meet the same fault by chance
                failed.pop("no-render-after-dispose", None)
            assert list(failed) == [check], (name, scheduler.records[check])
            assert words in failed[check].message, name
            assert any(line.source.endswith("// at fault") for line in failed[check].lines), name


@linux_only
def test_locks_allocation_and_files(gallery, tmp_path):
    stands, allocation, files = (
        "rendering-goes-on-during-pump",
        "rendering-does-not-allocate",
        "rendering-touches-no-file",
    )
    log = tmp_path / "log"
    assert_judged(
        gallery,
        [
            ("LockNeverHeldAcrossRender", {}, stands, "Rendering stopped"),
            ("PrivateLock", {}, stands, None),
            ("BoxInPump", {}, allocation, "allocates 24 managed bytes"),
            ("AllocatesOnceAfterALateBlock", {}, allocation, "allocates 24 managed bytes"),
            ("NativeBufferPerBlock", {}, allocation, "native memory"),
            ("ArrayPerTick", {}, allocation, "managed bytes"),
            ("OnATimer", {}, allocation, None),
            ("WaitsLate", {}, allocation, None),
            ("CountsUnderruns", {}, allocation, None),
            ("WritesAnOpenFile", {"path": str(log)}, files, f"pwrite on {log}"),
            ("LooksForAFile", {}, files, "stat on /no/such/mute"),
            ("Prints", {}, files, "write on the console"),
            ("NoisyNeighbour", {}, files, None),
        ],
    )


@linux_only
def test_pump(gallery):
    waits = "pump-does-not-wait"
    assert_judged(
        gallery,
        [
            ("NoisyNeighbour", {}, waits, None),
            ("LockedQueue", {}, waits, None),
            ("SleepsInPump", {}, waits, "pump "),
            ("SleepsNowAndThen", {}, waits, "pump "),
            ("SleepsLongNowAndThen", {}, waits, "pump sleeps"),
            ("WaitsForTheDevice", {}, waits, "waits for a time-out"),
            ("SpinsForTheDevice", {}, waits, "spins"),
            ("BlocksInNativeCode", {}, waits, "blocks in native code"),
            ("WorksInPump", {}, "pump-is-free", "The limit is 200 µs"),
        ],
    )


def test_holds_and_the_clock(gallery):
    waits = "dispose-waits-for-render"
    assert_judged(
        gallery,
        [
            ("DisposeHangs", {"timeout": 10.0}, "dispose-returns", "did not return"),
            ("SharedSemaphore", {}, "pump-returns-during-render", "could not return"),
            ("UnderReportsLatency", {}, "starts-within-latency", "latency_frames is 512"),
            ("RetriedJoin", {}, waits, None),
            ("TimedJoin", {"milliseconds": "60000"}, waits, "in flight"),
            ("SleepsInsteadOfJoining", {}, waits, "in flight"),
        ],
    )


def test_exceptions(gallery):
    crashes, restarts = "never-crashes", "no-restart-after-dispose"
    assert_judged(
        gallery,
        [
            ("CatchesOnlyCancellation", {}, restarts, None),
            ("RestartsAfterAnError", {}, restarts, "after an error in render"),
            ("ThrowsOnItsThread", {}, crashes, "The device is gone.\n   at Gallery.ThrowsOnItsThread.Fill()"),
            ("ThrowsInATask", {}, crashes, "A task died of System.InvalidOperationException"),
            ("ThrowsInPump", {}, crashes, "pump raised System.NullReferenceException"),
            ("PartialFrame", {}, "buffers-are-valid", "partial frame"),
        ],
    )
