"""Half-normal noise that is a pure function of a key and a value."""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from .._simd.elementary import log
from .._simd.jit import compile_inline, compile_kernel

_COSINE_SERIES = tuple((-1) ** power / math.factorial(2 * power) for power in range(7))


def hash_feature_names(names: Iterable[str], seed: int) -> np.ndarray:
    """Derive a 64-bit key from each feature's name, so that column order has no effect."""
    checksums = np.array([zlib.crc32(name.encode()) for name in names], dtype=np.uint64)
    return _mix_bits.py_func(checksums | np.uint64(seed << 32))


@compile_inline
def _mix_bits(state: np.uint64) -> np.uint64:
    """Apply the output function of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compile_kernel
def draw_half_normal(value_bits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Draw |e| with standard normal e for each float32 value, passed as its uint32 bits."""
    draws = np.empty(value_bits.shape)
    c = _COSINE_SERIES
    for i in range(len(value_bits)):
        for j in range(len(keys)):
            bits = _mix_bits(keys[j] + np.uint64(value_bits[i, j]))
            # Box-Muller transform, with the angle restricted to [0, pi / 2].
            radius = np.sqrt(-2.0 * log((np.int64(bits >> np.uint64(32)) + 0.5) * 2.0**-32))
            angle = np.int64(bits & np.uint64(0xFFFFFFFF)) * (math.pi * 2.0**-33)
            a = angle * angle
            cosine = c[0] + a * (
                c[1] + a * (c[2] + a * (c[3] + a * (c[4] + a * (c[5] + a * c[6]))))
            )
            draws[i, j] = radius * cosine
    return draws
