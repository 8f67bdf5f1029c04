"""The inner loop, as portable LLVM vector code: eight stereo frames at once.

Every lane does the same IEEE operations in the same order, and none is fused. A frame's value therefore
depends neither on the lane that it falls in nor on how wide the CPU's vectors are.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils

from reference_mixer.engine.jit import intrinsic
from reference_mixer.engine.layout import LANES, ONE, RAMP
from reference_mixer.engine.memory import I64

I32 = ir.IntType(32)
FLOAT = ir.FloatType()
PAIR = ir.DoubleType()  # two floats that are moved as one
WIDTH = 2 * LANES
FLOATS = ir.VectorType(FLOAT, WIDTH)
INTEGERS = ir.VectorType(I32, WIDTH)
FRAME_OF_LANE = [lane // 2 for lane in range(WIDTH)]

T = TypeVar("T")
Level = Callable[["Value"], "Value"]


def ramp_level(target: Any, slope: Any, remaining: Any) -> Any:
    """A ramp's gain on the frame after which `remaining` are left."""
    return target + slope * remaining


@dataclass(frozen=True)
class Value:
    """An LLVM scalar or vector, with operators that emit instructions."""

    builder: Any
    ir: Any

    def _with(self, operation: str, other: "Value | float") -> "Value":
        prefix = "f" if self.ir.type == FLOATS else ""
        return self._new(getattr(self.builder, prefix + operation)(self.ir, self._operand(other)))

    def _operand(self, other: "Value | float") -> Any:
        return other.ir if isinstance(other, Value) else self.ir.type(other)

    def _new(self, value: Any) -> "Value":
        return Value(self.builder, value)

    def __add__(self, other: "Value | float") -> "Value":
        return self._with("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._with("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._with("mul", other)

    def __and__(self, other: "Value | int") -> "Value":
        return self._with("and_", other)

    def __rshift__(self, bits: int) -> "Value":
        return self._with("lshr", bits)

    def test(self, comparison: str, other: "Value | int") -> "Value":
        return self._new(self.builder.icmp_signed(comparison, self.ir, self._operand(other)))

    def where(self, condition: "Value", otherwise: "Value | float") -> "Value":
        return self._new(self.builder.select(condition.ir, self.ir, self._operand(otherwise)))

    def pick(self, lanes: Iterable[int], second: "Value | None" = None) -> "Value":
        """Rearrange this vector's lanes, which are followed by those of `second`."""
        indices = list(lanes)
        mask = ir.VectorType(I32, len(indices))(indices)
        return self._new(self.builder.shuffle_vector(self.ir, (second or self).ir, mask))

    def spread(self) -> "Value":
        """This integer's low 32 bits in every lane."""
        first = self.builder.insert_element(INTEGERS(None), self.builder.trunc(self.ir, I32), I32(0))
        return self._new(first).pick([0] * WIDTH)

    def to_floats(self) -> "Value":
        return self._new(self.builder.sitofp(self.ir, FLOATS))

    def as_pointer(self, kind: Any) -> Any:
        cast = self.builder.inttoptr if self.ir.type == I64 else self.builder.bitcast
        return cast(self.ir, kind.as_pointer())

    def frame(self, index: "Value", channels: int) -> "Value":
        """A pointer to a frame of the samples at this address."""
        return self._new(self.builder.gep(self.as_pointer(ir.ArrayType(FLOAT, channels)), [index.ir]))

    def load(self, kind: Any) -> "Value":
        return self._new(self.builder.load(self.as_pointer(kind), align=4))

    def store(self, value: "Value") -> None:
        self.builder.store(value.ir, self.as_pointer(value.ir.type), align=4)

    def prefetch(self) -> None:
        """Hint that this address will be read. It need not be a valid one."""
        pointer = self.as_pointer(ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = self.builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        self.builder.call(function, [pointer, I32(0), I32(3), I32(1)])


def _gather(addresses: list[Value], floats: int) -> Value:
    """Load so many floats from each address, into one vector."""
    parts = [address.load(ir.VectorType(PAIR, floats // 2)) for address in addresses]
    while len(parts) > 1:
        lanes = range(2 * parts[0].ir.type.count)
        parts = [low.pick(lanes, high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    builder = parts[0].builder
    return Value(builder, builder.bitcast(parts[0].ir, ir.VectorType(FLOAT, floats * len(addresses))))


class _Ramp:
    """A RAMP record, loaded."""

    def __init__(self, address: Value) -> None:
        self.remaining = (address + RAMP.fields["remaining"][1]).load(I64)  # type: ignore[index]
        self.target, self.slope = (
            _gather([address + RAMP.fields[name][1]], 2).pick([0, 1] * LANES)  # type: ignore[index]
            for name in ("left", "left_slope")
        )

    def resting(self, frames_done: Value) -> Value:
        return self.target

    def moving(self, frames_done: Value) -> Value:
        remaining = self.remaining.spread() - frames_done
        level: Value = ramp_level(
            self.target, self.slope, remaining.where(remaining.test(">", 0), 0).to_floats()
        )
        return level


class _Span:
    """Emits the code of `mix_span`. Each `frame` is the first of a vector, counted from the span's start."""

    def __init__(self, builder: Any, *args: Value) -> None:
        self.builder = builder
        self.sums, self.start, self.frames, self.samples, self.channels, self.position, self.speed = args[:7]
        self.gain, self.fade = map(_Ramp, args[7:])
        self.lanes = Value(builder, INTEGERS(FRAME_OF_LANE))

    def copied(self, channels: int, frame: Value) -> Value:
        base = self.samples.frame((self.position >> 32) + frame, channels)
        base.frame(self.frames, channels).prefetch()  # for the next span
        samples = base.load(ir.VectorType(FLOAT, LANES * channels))
        return samples.pick(FRAME_OF_LANE) if channels == 1 else samples

    def resampled(self, channels: int, frame: Value, last_lane: Value | None = None) -> Value:
        first = self.position + self.speed * frame
        base = self.samples.frame(first >> 32, channels)
        for lane in range(0, LANES, LANES // channels):  # for the next span: each cache line, up to speed 2
            base.frame((self.speed * (self.frames + lane)) >> 32, channels).prefetch()
        lanes = [Value(self.builder, I64(lane)) for lane in range(LANES)]
        if last_lane is not None:
            lanes = [lane.where(lane.test("<", last_lane), last_lane) for lane in lanes]
        offsets = [((first & (ONE - 1)) + self.speed * lane) >> 32 for lane in lanes]
        # One load fetches a frame together with the next.
        both = _gather([base.frame(offset, channels) for offset in offsets], 2 * channels)
        index = [2 * channels * (lane // 2) + lane % channels for lane in range(WIDTH)]
        before, after = both.pick(index), both.pick(i + channels for i in index)
        fraction = ((first.spread() + self.speed.spread() * self.lanes) >> 8).to_floats() * 2.0**-24
        return before + (after - before) * fraction

    def scale(self, frame: Value, gain: Level, fade: Level) -> Value:
        frames_done = (self.start + frame + 1).spread() + self.lanes
        return gain(frames_done) * fade(frames_done)

    def add(self, frame: Value, samples: Value) -> None:
        address = self.sums.frame(self.start + frame, 2)
        address.store(address.load(FLOATS) + samples)

    def either(self, condition: Value, if_true: T, if_false: T) -> Iterator[T]:
        """Emit the body of a `for` over this twice, as the two branches of an `if`."""
        with self.builder.if_else(condition.ir) as branches:
            for branch, choice in zip(branches, (if_true, if_false), strict=True):
                with branch:
                    yield choice

    def levels(self, ramp: _Ramp) -> Iterator[Level]:
        return self.either(ramp.remaining.test("==", 0), ramp.resting, ramp.moving)

    def emit(self, channels: int) -> None:
        """A loop over the whole vectors, in variants that all give the same bits; then the rest."""
        whole = self.frames & -LANES
        on_frames = self.speed.test("==", ONE) & (self.position & (ONE - 1)).test("==", 0)
        for read in self.either(on_frames, self.copied, self.resampled):
            for gain in self.levels(self.gain):
                for fade in self.levels(self.fade):
                    with cgutils.for_range_slice(self.builder, I64(0), whole.ir, I64(LANES)) as (index, _):
                        frame = Value(self.builder, index)
                        self.add(frame, read(channels, frame) * self.scale(frame, gain, fade))
        with self.builder.if_then(whole.test("<", self.frames).ir):
            rest = self.frames - whole
            samples = self.resampled(channels, whole, rest - 1)
            samples *= self.scale(whole, self.gain.moving, self.fade.moving)
            self.add(whole, samples.where(self.lanes.test("<", rest.spread()), 0.0))


@intrinsic
def mix_span(
    _: Any,
    sums: Any,
    start: Any,
    frames: Any,
    samples: Any,
    channels: Any,
    position: Any,
    speed: Any,
    gain: Any,
    fade: Any,
) -> Any:
    """Add `frames` frames of `samples`, scaled by two ramps, to the stereo `sums` from frame `start` on.

    It reads at most one frame past the last position, and adds zero to under a vector past the last sum.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        integers = [*args[:7], *(builder.ptrtoint(ramp, I64) for ramp in args[7:])]
        span = _Span(builder, *(Value(builder, integer) for integer in integers))
        for count in span.either(span.channels.test("==", 1), 1, 2):
            span.emit(count)

    return types.void(*[types.int64] * 7, gain, fade), emit
