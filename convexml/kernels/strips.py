"""A strip: a run of floats that compiled code holds in vector registers and treats as one number.

Numba vectorizes innermost loops only, so it cannot keep a patch of a matrix product in registers
while it loops over the features. Strips can. They support `+`, `-` and `*` with each other and with
scalars, and the functions below. LLVM maps them onto whatever vector unit the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

STRIP_BYTES = 256 if "+avx512f" in get_host_cpu_features() else 64
"""As long as it can be while seven strips fit in the registers."""

_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


class Strip(types.Type):  # type: ignore[misc]
    """Numba's type for a strip of float32 or float64."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * STRIP_BYTES // dtype.bitwidth
        super().__init__(f"Strip({dtype})")

    def vector(self, element: Any = None) -> Any:
        """Return LLVM's type for this strip, or for as many lanes of another element."""
        own = ir.FloatType() if self.dtype == types.float32 else ir.DoubleType()
        return ir.VectorType(element or own, self.lanes)


@register_model(Strip)
class _StripModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, strip: Strip) -> None:
        super().__init__(manager, strip, strip.vector())


def _spread(context: Any, builder: Any, value: Any, kind: Any, strip: Strip) -> Any:
    """Return a strip as it is, and a scalar copied into every lane."""
    if isinstance(kind, Strip):
        return value
    scalar = context.cast(builder, value, kind, strip.dtype)
    first = builder.insert_element(strip.vector()(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, strip.vector(ir.IntType(32))(None))


def _lane_by_lane(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Teach Numba `function(a, b)` where a or b is a strip."""

    def result(a: Any, b: Any) -> Any:
        return next((kind for kind in (a, b) if isinstance(kind, Strip)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *p, signature.return_type) for p in pairs))

    type_callable(function)(lambda context: result)
    for kinds in (Strip, Strip), (Strip, types.Number), (types.Number, Strip):
        lower_builtin(function, *kinds)(lower)


def at_least(strip: Any, floor: Any) -> Any:
    """Return the strip with every lane below `floor` raised to it. For compiled code only."""


_FUSED = ("contract",)  # a * b + c may round once; nothing is reordered
_lane_by_lane(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_lane_by_lane(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_lane_by_lane(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_lane_by_lane(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), Strip(array.dtype).vector().as_pointer())


def _call(builder: Any, name: str, strip: Strip, value: Any) -> Any:
    name = f"llvm.{name}.v{strip.lanes}f{strip.dtype.bitwidth}"
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


@_intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """Return the strip that begins at `array.flat[start]`. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Strip(array.dtype)(array, types.intp), emit


@_intrinsic
def store(typing: Any, array: Any, start: Any, strip: Any) -> Any:
    """Write a strip from `array.flat[start]` on. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, types.intp, Strip(array.dtype)), emit


@_intrinsic
def zeros(typing: Any, array: Any) -> Any:
    """Return a strip of zeros of the array's precision."""
    return Strip(array.dtype)(array), lambda *_: Strip(array.dtype).vector()(None)


@_intrinsic
def all_below(typing: Any, left: Any, right: Any) -> Any:
    """Return whether left < right in every lane. NaN is below nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(left.lanes))
        return builder.icmp_signed("==", bits, bits.type(-1))

    return types.boolean(left, left), emit


@_intrinsic
def square_root(typing: Any, strip: Any) -> Any:
    """Return the square root of each lane."""
    return strip(strip), lambda _, builder, __, values: _call(builder, "sqrt", strip, values[0])


@_intrinsic
def rounded(typing: Any, strip: Any) -> Any:
    """Return the whole number nearest to each lane."""
    return strip(strip), lambda _, builder, __, values: _call(builder, "rint", strip, values[0])


@_intrinsic
def power_of_two(typing: Any, strip: Any) -> Any:
    """Return 2ᵏ for whole k in the exponent's range. One below that range gives 0."""
    width = strip.dtype.bitwidth
    mantissa, bias = (23, 127) if width == 32 else (52, 1023)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Adding 2^mantissa leaves k + bias in the lowest bits, and the shift makes it the exponent.
        whole = strip.vector(ir.IntType(width))
        low = builder.fadd(values[0], strip.vector()([2.0**mantissa + bias] * strip.lanes))
        bits = builder.shl(builder.bitcast(low, whole), whole([mantissa] * strip.lanes))
        return builder.bitcast(bits, strip.vector())

    return strip(strip), emit
