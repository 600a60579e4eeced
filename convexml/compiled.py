"""How hot loops are compiled. Only the routes that need Numba import this module."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from convexml.arrays import Array


def compiled[Function: Callable[..., Any]](
    signature: Any = None, **options: Any
) -> Callable[[Function], Function]:
    """Return a decorator that compiles a loop, without the GIL, and caches it on disk.

    A loop returns numbers, never an array: Numba runs Python code to hand one back, and a Ctrl-C
    that is pending there becomes a `SystemError` or is lost. See `filling`.

    Numba refuses to cache where no folder is writable; the loop is then compiled in each process.
    """

    def decorate(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(signature, cache=True, **settings)(function))
        except RuntimeError:
            return cast(Function, numba.njit(signature, **settings)(function))

    return decorate


def filling(loop: Callable[..., None]) -> Callable[..., Array]:
    """Return a function that runs a compiled loop, and returns the last argument, now filled."""

    @wraps(loop, updated=())
    def filled(*arguments: Any) -> Any:
        loop(*arguments)
        return arguments[-1]

    return filled


def inner[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return a decorator for a loop that only compiled code calls, which compiles much sooner."""
    settings = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(Callable[[Function], Function], numba.njit(**settings, **options))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, address: Any) -> Any:
    """Ask for the memory at an address to be cached. It is a hint, so any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, flag = builder.inttoptr(values[0], cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, flag(0), flag(2), flag(1)])  # to read, soon, as data

    return numba.types.none(numba.types.intp), emit
