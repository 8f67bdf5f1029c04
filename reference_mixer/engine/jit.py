"""How the engine is compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending

F = TypeVar("F", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError("the reference mixer is compiled code, and cannot run with NUMBA_DISABLE_JIT set")

# Without numba's runtime, code that would allocate does not compile.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

# numba looks for changes in a function's own file only, and two processes that compile for different
# CPUs at once can mix up its index. With this in their names, such functions never share a cache file.
_FINGERPRINT = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    + repr((numba.config.CPU_NAME, numba.config.CPU_FEATURES)).encode()
).hexdigest()[:12]


def internal(function: F) -> F:
    """Compile a function that only compiled code calls."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(**_OPTIONS, **options)(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function by the LLVM code that it emits."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


def entry(*signatures: str, nogil: bool = False) -> Callable[[F], F]:
    """Compile, now and for these signatures only, a function that Python calls."""

    def compile_now(function: F) -> F:
        return cast(F, _cached(numba.njit, function, list(signatures), nogil=nogil, no_cfunc_wrapper=True))

    return compile_now


def c_function(signature: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that has a C address."""
    return lambda function: _cached(numba.cfunc, function, signature)


def _cached(decorator: Any, function: Callable[..., Any], signatures: object, **options: bool) -> Any:
    function.__qualname__ += f"_{_FINGERPRINT}"
    try:
        return decorator(signatures, cache=True, **_OPTIONS, **options)(function)
    except (RuntimeError, OSError):  # no folder can hold the cache
        return decorator(signatures, **_OPTIONS, **options)(function)
