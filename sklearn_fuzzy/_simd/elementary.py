"""Branch-free exponentials and logarithms of a float64 or of `Lanes`.

The relative error is below 3e-13 for `exp` and `log`, and below 1e-12 for `exp2_flushed`.
"""

import math

from .jit import compile_inline
from .lanes import Lanes, clip_below, make_bitwise_intrinsic, select_lanes

_MIN_EXPONENT, _MIN_FLUSHED_EXPONENT = -708.0, -200.0
_LN2 = math.log(2)
# Adding 1.5 * 2**52 rounds to an integer and leaves it in the low bits.
_ROUNDER, _ROUNDER_BITS = 1.5 * 2.0**52, 0x4338000000000000
_EXPONENT_BIAS, _SQRT_HALF_BITS, _EXPONENT_FIELD = 1023, 0x3FE6A09E667F3BCD, -(1 << 52)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11))
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(8))
# Minimax polynomial for the relative error of 2**r on [-1/2, 1/2], exact at 0.
_EXP2_POLYNOMIAL = (
    1.0,
    0.6931471805482112,
    0.2402265069811052,
    0.05550410935268066,
    0.009618128616149853,
    0.001333345485879784,
    0.00015403825440157663,
    1.5309156638759064e-05,
    1.3178939060232327e-06,
)

_shift_into_exponent = make_bitwise_intrinsic(lambda b, bits, c: b.shl(bits, c(52)))
# x is mantissa * 2**exponent, with the mantissa between sqrt(1/2) and sqrt(2).
_extract_exponent_plus_rounder = make_bitwise_intrinsic(
    lambda b, bits, c: b.add(b.ashr(b.sub(bits, c(_SQRT_HALF_BITS)), c(52)), c(_ROUNDER_BITS))
)
_extract_mantissa = make_bitwise_intrinsic(
    lambda b, bits, c: b.sub(bits, b.and_(b.sub(bits, c(_SQRT_HALF_BITS)), c(_EXPONENT_FIELD)))
)


@compile_inline
def exp(x: Lanes) -> Lanes:
    """Compute e**x for x < 709. The result is at least about 3e-308, and NaN propagates."""
    bounded = clip_below(x, _MIN_EXPONENT)
    # x = k ln 2 + r with an integer k, which `rounded` holds in its low bits.
    rounded = bounded * (1 / _LN2) + (_ROUNDER + _EXPONENT_BIAS)
    r = bounded - (rounded - (_ROUNDER + _EXPONENT_BIAS)) * _LN2
    c, r2 = _EXP_SERIES, r * r
    # Separate even and odd terms halve the chain of dependent operations.
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * c[10]))))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * c[9])))
    return (even + r * odd) * _shift_into_exponent(rounded)


@compile_inline
def exp2_flushed(x: Lanes) -> Lanes:
    """Compute 2**x for x < 1023, flushing NaN and smaller results to 2**-200.

    It needs nine multiplications where `exp` needs fourteen, and a sum of its results needs
    no mask for missing values.
    """
    bounded = select_lanes(x > _MIN_FLUSHED_EXPONENT, x, _MIN_FLUSHED_EXPONENT)
    rounded = bounded + (_ROUNDER + _EXPONENT_BIAS)
    r, c = bounded - (rounded - (_ROUNDER + _EXPONENT_BIAS)), _EXP2_POLYNOMIAL
    tail = c[4] + r * (c[5] + r * (c[6] + r * (c[7] + r * c[8])))
    return (c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * tail)))) * _shift_into_exponent(rounded)


@compile_inline
def log(x: Lanes) -> Lanes:
    """Compute the natural logarithm of x >= 0. It is about -709 at 0, and NaN propagates."""
    mantissa = _extract_mantissa(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)  # log(mantissa) = 2 atanh(s)
    c, s2 = _ATANH_SERIES, s * s
    s4 = s2 * s2
    even = c[0] + s4 * (c[2] + s4 * (c[4] + s4 * c[6]))
    odd = c[1] + s4 * (c[3] + s4 * (c[5] + s4 * c[7]))
    exponent = _extract_exponent_plus_rounder(x) - _ROUNDER
    return select_lanes(x == x, exponent * _LN2 + s * (even + s2 * odd), x)
