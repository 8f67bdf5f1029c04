"""Rule 3: rendering allocates nothing and touches no file."""

import gc
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from conformance.catalogue import check
from conformance.findings import Finding, Incident, Inconclusive, NotApplicable, Passed
from conformance.hosts.opaque import OpaqueCode
from conformance.instruments import source, tracing
from conformance.instruments.heap_watch import STACK_DEPTH, HeapWatch
from conformance.instruments.line_watch import LINE_LIMIT, LineWatch, Sighting
from conformance.instruments.source import Origin
from conformance.instruments.threads import ThreadState
from conformance.lab import Lab
from conformance.watch import Watch
from reports.model import Span

_SAMPLES = 24  # of the heap, in one watch
_LONGEST_GROWTH_WATCH = 4  # watches, in which a history of bounded length gets to fill up


@contextmanager
def _tracing_memory(lab: Lab, depth: int) -> Iterator[None]:
    lab.spoiled = True  # tracemalloc cannot be stopped safely while a sink's threads may still run
    tracemalloc.start(depth)
    gc.disable()  # a collection would run other threads' finalizers on the rendering one
    try:
        yield
    finally:
        gc.enable()


@dataclass
class Seen:
    watch: Watch
    overlapped: bool
    doubts: dict[str, Inconclusive] = field(default_factory=dict)
    measurements: dict[str, float] = field(default_factory=dict)
    line_limit: int = LINE_LIMIT

    def judge(self, kind: str, clean: str) -> Finding:
        fault, blocks = self.watch.faults.get(kind), self.watch.blocks
        if self.watch.trial.facts.offline:
            allowed = "An offline sink has no deadline, so what it does between render calls is allowed."
            return Passed(f"{allowed} {fault.message if fault else clean}", fault.lines if fault else [])
        if fault:
            fault.yields_to = ["1"] if self.overlapped else []
            return fault
        if kind in self.doubts:
            return self.doubts[kind]
        if self.watch.progress < 1:
            why = "another fault ended it" if self.watch.faults else "the sink stopped rendering"
            return Inconclusive(f"The watch was cut short after {blocks:,} blocks: {why}.")
        return Passed(
            f"{clean} The watch covered {blocks:,} blocks, one of them late.", measurements=self.measurements
        )


def _watch_opaque(lab: Lab, code: OpaqueCode) -> Seen:
    with lab.trial() as trial:
        watch = Watch(trial, lab.settings.soak, lambda: None)
        with code.metering(watch) as meter:
            watch.run(lambda: watch.progress >= 1 or len(watch.faults) == 2)
    if meter.stretches < watch.blocks / 2 and not watch.faults:
        raise Inconclusive("The watch saw too little: most blocks were rendered by a new thread.")
    doubt = Inconclusive(
        "The sink allocated once as its queue filled, which a busy machine may have delayed."
    )
    doubts = {"allocation": doubt} if meter.in_doubt else {}
    return Seen(watch, Incident.OVERLAP in lab.incidents, doubts, line_limit=0)


def watch_lines(lab: Lab) -> Seen:
    if lab.subject.opaque:
        return _watch_opaque(lab, lab.subject.opaque)
    pending: dict[ThreadState, dict[str, Sighting]] = {}
    seen_once: dict[source.Place, Sighting] = {}
    watch: Watch | None = None

    def commit(sighting: Sighting) -> None:
        assert watch
        if (
            sighting.marginal
            and lab.crowded
            and seen_once.setdefault(sighting.stack[0], sighting) is sighting
        ):
            return  # it counts when the line does it again, here or in a second try
        lines = source.blame(sighting.stack, sighting.thread.name, sighting.what)
        if lines and (lines[0].file, lines[0].line) != sighting.stack[0][:2]:
            lines[0].note = "calls a library"
            lines.append(source.describe(sighting.stack[0], sighting.thread.name, sighting.what))
        if lines and source.origin(lines[0].file) is not Origin.USER:  # as after a generator has yielded
            lines = [*watch.trial.where("start"), *lines]
        watch.fail(sighting.kind, f"The rendering thread {sighting.what}", lines)

    def seen(sighting: Sighting) -> None:
        assert watch
        thread = sighting.thread
        if thread.role == "main" or (
            thread in watch.renderers and thread is watch.trial.recorder.latest_thread
        ):
            commit(sighting)
        elif any(source.origin(file) < Origin.STANDARD for file, *_ in sighting.stack):
            pending.setdefault(thread, {}).setdefault(sighting.kind, sighting)  # until it renders, if ever

    def on_render(thread: ThreadState, *_: object) -> None:
        for each in pending.copy():
            sightings = pending.pop(each) if each is thread or not each.alive else {}
            for sighting in sightings.values() if each is thread else ():
                commit(sighting)

    lines = LineWatch(lambda thread: watch is not None and watch.covers(thread), seen)
    with tracing.observing(lines), lab.trial() as trial, _tracing_memory(lab, 1):
        watch = Watch(trial, lab.settings.soak, lines.begin)
        trial.recorder.hooks.append(on_render)
        watch.run(lambda: watch.progress >= 1 or len(watch.faults) == 2)
        lines.end()
        if lines.steps < watch.blocks / 2 or not tracemalloc.is_tracing():
            raise Inconclusive(
                "The watch saw nothing: something in the sink turns tracing or tracemalloc off."
            )
    result = Seen(watch, Incident.OVERLAP in lab.incidents)
    for doubt in (*seen_once.values(), *lines.doubts):
        if doubt.thread.has_rendered:
            message = f"A line {doubt.what}, or another thread does: one was running at the same time."
            result.doubts[doubt.kind] = Inconclusive(message, source.blame(doubt.stack, doubt.thread.name))
    result.measurements = {
        "small temporaries (bytes per block)": round(lines.small_bytes / max(1, watch.blocks)),
        "most allocated by one line (bytes)": lines.largest,
    }
    return result


def watch_heap(lab: Lab) -> Seen:
    if lab.subject.opaque:
        raise NotApplicable(
            "This sink may allocate nothing at all, which rendering-does-not-allocate judges."
        )
    watch: Watch | None = None
    heap = HeapWatch(lambda thread: watch is not None and watch.covers(thread))
    samples = held = 0

    def on_render(thread: ThreadState, span: Span, buffer: object) -> None:
        nonlocal samples, held
        assert watch
        if not watch.blocks or watch.over:
            return
        heap.rendered(thread)
        if where := heap.new_buffer(buffer):
            lines = [source.describe(where, thread.name, "makes the buffer")]
            watch.fail("buffer", f"render was given a new buffer of {span.frames:,} frames", lines)
        if watch.progress * _SAMPLES > samples:
            samples, held = samples + 1, heap.sample(watch.blocks)

    def enough() -> bool:
        assert watch
        longest = 1 if watch.trial.facts.offline or lab.settings.soak > 8 else _LONGEST_GROWTH_WATCH
        if heap.growing:
            return watch.progress >= longest
        return watch.progress >= (2 * longest - 1 if heap.may_step_again(watch.blocks) else 1)

    with tracing.observing(heap), lab.trial() as trial, _tracing_memory(lab, STACK_DEPTH):
        watch = Watch(trial, lab.settings.soak, heap.begin)
        trial.recorder.hooks.append(on_render)
        try:
            watch.run(enough)
        finally:
            heap.end()
        if not tracemalloc.is_tracing():
            raise Inconclusive("The watch saw nothing: something in the sink turns tracemalloc off.")
        if heap.growing and enough():
            # The line that makes an object is often not the one that keeps it.
            lines = [
                source.describe(where, note=f"holds {size:,} bytes")
                for where, size in heap.places.most_common(3)
                if 10 * size >= max(heap.places.values())
            ]
            message = f"The rendering thread had kept {held:,} bytes since the warm-up, and was still adding"
            watch.fail("growth", message, lines)
    return Seen(
        watch, Incident.OVERLAP in lab.incidents, measurements={"held since the warm-up (bytes)": held}
    )


@check(
    "3",
    observe=watch_lines,
    seconds=2.5,
    fresh_worker=True,
    fix="Allocate in the constructor or start, and work in place: numpy's out=, a memoryview in place of "
    "tobytes() or a copy.",
)
def rendering_does_not_allocate(seen: Seen) -> Finding:
    """No line on the rendering thread allocates over 1,024 bytes, even if they are freed at once."""
    clean = (
        f"No line allocated over {seen.line_limit:,} bytes."
        if seen.line_limit
        else "Steady play allocated nothing."
    )
    return seen.judge("allocation", clean)


@check(
    "3",
    observe=watch_lines,
    fix="Count or store what happened in plain attributes, and print, log, read or write on another thread.",
)
def rendering_touches_no_file(seen: Seen) -> Finding:
    """The rendering thread does not open, stat, read or write a file, print, or log."""
    finding = seen.judge("file", "No file was touched.")
    finding.measurements = {}
    return finding


@check(
    "3",
    observe=watch_heap,
    seconds=2.5,
    fresh_worker=True,
    fix="Make one buffer of the largest size in the constructor, and pass it, or a slice of it, every time.",
)
def render_buffer_is_reused(seen: Seen) -> Finding:
    """The rendering thread makes no new buffer for render, of any size."""
    finding = seen.judge("buffer", "No buffer was made after the warm-up.")
    finding.measurements = {}
    return finding


@check(
    "3", observe=watch_heap, fix="Keep running totals, or a history of fixed size that is made in advance."
)
def memory_does_not_grow(seen: Seen) -> Finding:
    """The memory that the rendering thread holds does not grow with the block count."""
    return seen.judge("growth", "Memory did not keep growing.")
