"""Read a matrix of any layout ``WIDTH`` features at a time, without copying all of it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .jit import compile_inline
from .lanes import WIDTH, Lanes, gather_lanes, load_lanes, load_stride_two, prefetch_memory

TILE_ROWS = 2048
_CACHE_LINE_BYTES = 64


class StridedMatrix(NamedTuple):
    """Matrix as a flat read-only buffer, so that a kernel compiles once for each dtype.

    The strides count elements, not bytes.
    """

    buffer: np.ndarray
    row_stride: int
    column_stride: int


def view_as_strided(matrix: np.ndarray) -> StridedMatrix:
    """View a 2-D array as a `StridedMatrix`; negative or unaligned strides force a copy."""
    if any(stride < 0 or stride % matrix.itemsize for stride in matrix.strides):
        matrix = matrix.copy()
    row_stride, column_stride = (stride // matrix.itemsize for stride in matrix.strides)
    if matrix.flags.forc:
        buffer = matrix.ravel("K")
        buffer.flags.writeable = False
    else:
        length = (matrix.shape[0] - 1) * row_stride + (matrix.shape[1] - 1) * column_stride + 1
        buffer = as_strided(matrix, (length,), (matrix.itemsize,), writeable=False)
    return StridedMatrix(buffer, row_stride, column_stride)


def allocate_aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Allocate an uninitialized array that starts on a cache line."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(n_bytes + _CACHE_LINE_BYTES, dtype=np.uint8)
    start = -buffer.__array_interface__["data"][0] % _CACHE_LINE_BYTES
    return np.ndarray(shape, dtype, buffer, start)


def allocate_tile(n_rows: int, n_bounds: int) -> np.ndarray:
    """Allocate a tile of shape (min(n_rows, TILE_ROWS), n_bounds, WIDTH)."""
    return allocate_aligned((min(n_rows, TILE_ROWS), n_bounds, WIDTH))


@compile_inline
def fill_offsets(indices: np.ndarray, start: int, stride: int, offsets: np.ndarray) -> int:
    """Write the buffer offsets of ``indices[start : start + WIDTH]``, padded with the last index.

    Return the spacing of the offsets if it is constant, else 0.
    """
    for lane in range(WIDTH):
        offsets[lane] = indices[min(start + lane, len(indices) - 1)] * stride
    spacing = offsets[1] - offsets[0]
    for lane in range(2, WIDTH):
        if offsets[lane] - offsets[lane - 1] != spacing:
            return 0
    return spacing


@compile_inline
def load_at_offsets(buffer: np.ndarray, base: int, offsets: np.ndarray, spacing: int) -> Lanes:
    """Load ``buffer[base + offsets]`` with the fastest instruction that ``spacing`` allows."""
    if spacing == 1:
        return load_lanes(buffer, base + offsets[0])
    if spacing == 2:
        return load_stride_two(buffer, base + offsets[0])
    return gather_lanes(buffer, base, offsets)


@compile_inline
def prefetch_block(buffer: np.ndarray, offset: int, n_bounds: int) -> None:
    """Prefetch ``n_bounds * WIDTH`` elements; hardware prefetchers cannot follow every row."""
    for line in range(n_bounds * WIDTH // 8):
        prefetch_memory(buffer, offset + 8 * line)
