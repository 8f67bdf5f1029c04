"""Pointers and atomic operations, which numba does not offer."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from reference_mixer.engine import layout
from reference_mixer.engine.jit import intrinsic

I64 = ir.IntType(64)
_BYTES = ir.IntType(8).as_pointer()
_CELL = numba.from_dtype(layout.CELL)


def _view(result: Any) -> Callable[..., Any]:
    """Make a function that turns an address into a record or a pointer."""

    def view(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(result))

        return result(types.int64), emit

    return intrinsic(view)


floats_at = _view(types.CPointer(types.float32))
integers_at = _view(types.CPointer(types.int64))
bus_at = _view(numba.from_dtype(layout.BUS))
cell_at = _view(_CELL)
command_at = _view(numba.from_dtype(layout.COMMAND))
ring_at = _view(numba.from_dtype(layout.RING))
source_at = _view(numba.from_dtype(layout.SOURCE))
state_at = _view(numba.from_dtype(layout.STATE))
tap_at = _view(numba.from_dtype(layout.TAP))
voice_at = _view(numba.from_dtype(layout.VOICE))


@intrinsic
def address_of(_: Any, thing: Any) -> Any:
    """The address of a record, a pointer or an array's data."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_array = isinstance(thing, types.Array)
        pointer = context.make_array(thing)(context, builder, args[0]).data if is_array else args[0]
        return builder.ptrtoint(pointer, I64)

    return types.int64(thing), emit


@intrinsic
def acquire(_: Any, cell: Any) -> Any:
    """Read a cell, and see all that its writer did before `release`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.bitcast(args[0], I64.as_pointer()), "acquire", 8)

    return types.int64(_CELL), emit


@intrinsic
def release(_: Any, cell: Any, value: Any) -> Any:
    """Write a cell, after all that this thread did before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[1], builder.bitcast(args[0], I64.as_pointer()), "release", 8)

    return types.void(_CELL, types.int64), emit


@intrinsic
def exchange(_: Any, cell: Any, value: Any) -> Any:
    """Acquire and release in one step; return the old value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", builder.bitcast(args[0], I64.as_pointer()), args[1], "acq_rel")

    return types.int64(_CELL, types.int64), emit


@intrinsic
def increase(_: Any, cell: Any, amount: Any) -> Any:
    """Add to a cell, after all that this thread did before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.atomic_rmw("add", builder.bitcast(args[0], I64.as_pointer()), args[1], "release")

    return types.void(_CELL, types.int64), emit


@intrinsic
def copy(_: Any, to: Any, source: Any, size: Any) -> Any:
    """C's `memmove`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = (builder.inttoptr(address, _BYTES) for address in args[:2])
        cgutils.raw_memmove(builder, *pointers, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def clear(_: Any, address: Any, size: Any) -> Any:
    """Set `size` bytes to zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.memset(builder, builder.inttoptr(args[0], _BYTES), args[1], 0)

    return types.void(types.int64, types.int64), emit


@intrinsic
def call_kernel(_: Any, function: Any, state: Any, out: Any, frames: Any) -> Any:
    """Call the `void function(void *state, float *out, int64_t frames)` at an address."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _BYTES, I64])
        pointers = [builder.inttoptr(address, _BYTES) for address in args[1:3]]
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), [*pointers, args[3]])

    return types.void(*[types.int64] * 4), emit
