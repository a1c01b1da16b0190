"""``Lanes``: a SIMD vector of ``WIDTH`` floats that kernels use like a scalar.

LLVM's loop vectorizer keeps running sums in memory and tests every loop for aliasing, which
makes the margin kernel three times as slow. An explicit vector stays in registers, and LLVM
splits it into AVX-512, AVX2 or NEON instructions. Operators take vectors and scalars alike.
Lanes hold float64 unless they come from `load_float32` or `cast_float32`. Offsets count
elements from the start of a C-contiguous array and are not bounds-checked.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import compile_inline

WIDTH = 16
Lanes: TypeAlias = Any
# Typed loosely, since callers do not pass the typing context that each definition takes.
intrinsic: Callable[..., Any] = extending.intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_DOUBLES, _FLOATS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.FloatType(), WIDTH)


class _Vector(types.Type):
    def __init__(self, name: str, element: Any) -> None:
        super().__init__(name)
        self.element = element


_lanes, _lanes32 = _Vector("Lanes", types.float64), _Vector("Lanes32", types.float32)
_mask = _Vector("LaneMask", types.boolean)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager[vector.element].get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


def _find_vector_type(*operands: Any) -> _Vector | None:
    return next((operand for operand in operands if operand in (_lanes, _lanes32)), None)


def _emit_shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, WIDTH), order))


def _emit_cast(context: Any, builder: Any, value: Any, source_type: Any, target_type: Any) -> Any:
    """Convert a scalar to ``target_type``, broadcasting it if that is a vector type."""
    if isinstance(source_type, _Vector):
        return value
    if not isinstance(target_type, _Vector):
        return context.cast(builder, value, source_type, target_type)
    scalar = context.cast(builder, value, source_type, target_type.element)
    undefined = context.get_value_type(target_type)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, _INT32(0))
    return _emit_shuffle(builder, first, first, [0] * WIDTH)


def _define_operator(operation: Any, emit: Callable[..., Any], is_comparison: bool) -> None:
    def infer_type(left: Any, right: Any) -> _Vector | None:
        vector_type = _find_vector_type(left, right)
        return _mask if is_comparison and vector_type is not None else vector_type

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = _find_vector_type(*signature.args)
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_emit_cast(context, builder, *pair, vector_type) for pair in pairs))

    type_callable(operation)(lambda context: infer_type)
    for operands in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(operation, *operands)(generate_code)


def _emit_comparison(builder: Any, left: Any, right: Any, sign: str) -> Any:
    return builder.fcmp_ordered(sign, left, right)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operation in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define_operator(_operation, getattr(ir.IRBuilder, _instruction), is_comparison=False)
for _operation, _sign in {operator.lt: "<", operator.gt: ">", operator.eq: "=="}.items():
    _define_operator(_operation, partial(_emit_comparison, sign=_sign), is_comparison=True)


@intrinsic
def broadcast_scalar(typing_context: Any, scalar: Any) -> Any:
    """Broadcast a scalar to every lane."""
    return _lanes(scalar), lambda c, b, s, a: _emit_cast(c, b, a[0], scalar, _lanes)


@intrinsic
def cast_float32(typing_context: Any, values: Any) -> Any:
    """Round float64 lanes to float32."""
    return _lanes32(_lanes), lambda c, b, s, a: b.fptrunc(a[0], _FLOATS)


@intrinsic
def select_lanes(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Select lane by lane, or between two scalars."""
    scalar_type = _lanes if condition == _mask else types.float64
    result_type = _find_vector_type(if_true, if_false) or scalar_type

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        choices = (_emit_cast(context, builder, *pair, result_type) for pair in pairs)
        return builder.select(arguments[0], *choices)

    return result_type(condition, if_true, if_false), generate_code


@intrinsic
def any_lane(typing_context: Any, condition: Any) -> Any:
    """Return whether a comparison holds in at least one lane."""
    flags = ir.IntType(WIDTH)
    return types.boolean(_mask), lambda c, b, s, a: b.icmp_unsigned(
        "!=", b.bitcast(a[0], flags), flags(0)
    )


@intrinsic
def sum_lanes(typing_context: Any, values: Any) -> Any:
    """Sum float64 lanes pairwise, in the same order on every processor."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, gap = arguments[0], WIDTH
        while gap := gap // 2:
            order = [lane ^ gap for lane in range(WIDTH)]
            total = builder.fadd(total, _emit_shuffle(builder, total, total, order))
        return builder.extract_element(total, _INT32(0))

    return types.float64(_lanes), generate_code


@intrinsic
def sqrt(typing_context: Any, values: Any) -> Any:
    """Compute the square root of each lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.sqrt.v{WIDTH}f{values.element.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, arguments)

    return values(values), generate_code


@intrinsic
def sort_non_negative(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the lane-wise minimum and maximum of non-negative float32 lanes.

    Such floats order like their bits as integers. An integer minimum is one instruction on
    NEON, where a float comparison and selection are two, and has more execution ports on x86.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (builder.bitcast(value, ir.VectorType(_INT32, WIDTH)) for value in arguments)
        is_ordered = builder.icmp_signed("<", a, b)
        pair = builder.select(is_ordered, a, b), builder.select(is_ordered, b, a)
        results = [builder.bitcast(value, _FLOATS) for value in pair]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(_lanes32, 2)(_lanes32, _lanes32), generate_code


@compile_inline
def clip_above(x: Lanes, limit: Lanes) -> Lanes:
    """Return the smaller operand, or ``x`` if either is NaN."""
    return select_lanes(limit < x, limit, x)


@compile_inline
def clip_below(x: Lanes, limit: Lanes) -> Lanes:
    """Return the larger operand, or ``x`` if either is NaN."""
    return select_lanes(limit > x, limit, x)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any, offset: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [offset])


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any, offset: Any) -> Any:
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), WIDTH)
    address = _emit_address(context, builder, signature, arguments, offset)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _emit_float64(builder: Any, vector: Any) -> Any:
    return vector if vector.type == _DOUBLES else builder.fpext(vector, _DOUBLES)


@intrinsic
def load_lanes(typing_context: Any, array: Any, offset: Any) -> Any:
    """Load consecutive elements of a float32 or float64 array, as float64."""
    return _lanes(array, types.intp), lambda c, b, s, a: _emit_float64(
        b, _emit_load(c, b, s, a, a[1])
    )


@intrinsic
def load_float32(typing_context: Any, array: Any, offset: Any) -> Any:
    """Load consecutive elements of a float32 array, as float32."""
    return _lanes32(array, types.intp), lambda c, b, s, a: _emit_load(c, b, s, a, a[1])


@intrinsic
def load_stride_two(typing_context: Any, array: Any, offset: Any) -> Any:
    """Load every other element."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # The second load starts one element early, so that it ends at the last one needed.
        starts = arguments[1], builder.add(arguments[1], _INT64(WIDTH - 1))
        halves = [_emit_load(context, builder, signature, arguments, start) for start in starts]
        order = [2 * lane + (2 * lane >= WIDTH) for lane in range(WIDTH)]
        return _emit_float64(builder, _emit_shuffle(builder, halves[0], halves[1], order))

    return _lanes(array, types.intp), generate_code


@intrinsic
def gather_lanes(typing_context: Any, array: Any, base: Any, offsets: Any) -> Any:
    """Load the elements at ``base + offsets[lane]``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_address(context, builder, signature, arguments, arguments[1])
        offset_data = context.make_array(offsets)(context, builder, arguments[2]).data
        vector = ir.VectorType(context.get_value_type(array.dtype), WIDTH)(ir.Undefined)
        for lane in range(WIDTH):
            offset = builder.load(builder.gep(offset_data, [_INT64(lane)]))
            element = builder.load(builder.gep(address, [offset]))
            vector = builder.insert_element(vector, element, _INT32(lane))
        return _emit_float64(builder, vector)

    return _lanes(array, types.intp, offsets), generate_code


@intrinsic
def store_lanes(typing_context: Any, array: Any, offset: Any, values: Any) -> Any:
    """Store consecutive elements; the lanes must have the dtype of ``array``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_address(context, builder, signature, arguments, arguments[1])
        pointer = builder.bitcast(address, arguments[2].type.as_pointer())
        builder.store(arguments[2], pointer, align=1)

    vector_type = _lanes32 if array.dtype == types.float32 else _lanes
    return types.void(array, types.intp, vector_type), generate_code


@intrinsic
def prefetch_memory(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start loading an element into the cache. An offset outside the array is harmless."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        address = _emit_address(context, builder, signature, arguments, arguments[1])
        for_reading, level_two, data_cache = _INT32(0), _INT32(2), _INT32(1)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [pointer, for_reading, level_two, data_cache])

    return types.void(array, types.intp), generate_code


def make_bitwise_intrinsic(emit: Callable[..., Any]) -> Any:
    """Create a function that transforms the bits of a float64, or of lanes, as 64-bit integers.

    ``emit(builder, bits, make_constant)`` generates the instructions.
    """

    @intrinsic
    def transform_bits(typing_context: Any, value: Any) -> Any:
        integer_type = ir.VectorType(_INT64, WIDTH) if value == _lanes else _INT64

        def make_constant(number: int) -> Any:
            return integer_type([number] * WIDTH if value == _lanes else number)

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            bits = emit(builder, builder.bitcast(arguments[0], integer_type), make_constant)
            return builder.bitcast(bits, arguments[0].type)

        return value(value), generate_code

    return transform_bits
