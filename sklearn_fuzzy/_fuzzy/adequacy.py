"""Marginal adequacies of new samples, ``WIDTH`` samples at a time."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from .._simd.elementary import log
from .._simd.jit import compile_inline, compile_lean_kernel
from .._simd.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    broadcast_scalar,
    load_lanes,
    select_lanes,
    store_lanes,
)
from .._simd.tiles import StridedMatrix, fill_offsets, load_at_offsets, view_as_strided
from .._table import Table
from .memberships import (
    FREQUENCY,
    GAUSSIAN,
    SIMILARITY,
    compute_coefficients,
    compute_log_membership,
    compute_similarity,
    scale_to_unit,
)
from .summary import Prototypes

_CHUNK_CELLS = 1 << 16
# Finite substitute for log(0): it excludes a class, but sums of it remain comparable.
_LOG_OF_ZERO = -1e6


def iter_log_adequacy_chunks(table: Table, prototypes: Prototypes) -> Iterator[np.ndarray]:
    """Yield log adequacies in chunks of shape (n_blocks, n_prototypes, n_features, WIDTH).

    NaN marks a feature that is excluded from a sample's aggregate. Each chunk overwrites the
    previous one. Invalid values raise as in `Table.check_values`.
    """
    numeric = prototypes.forms[prototypes.forms < SIMILARITY]
    kernel = _build_adequacy_kernel(int(numeric[0]) if len(numeric) else GAUSSIAN)
    rows, source, schema = table.source_rows, view_as_strided(table.source), table.schema
    n_blocks = max(_CHUNK_CELLS // (prototypes.centers.size * WIDTH), 1)
    chunk_buffer = np.empty(
        (min(n_blocks, -(-len(rows) // WIDTH)), *prototypes.centers.shape, WIDTH)
    )
    columns, offsets = np.array([schema.first, schema.second]), np.empty(WIDTH, dtype=np.intp)
    # Unpickled arrays may be read-only, which would compile the kernel again.
    prototypes = Prototypes(*(np.require(part, requirements=["C", "W"]) for part in prototypes))
    for start in range(0, len(rows), n_blocks * WIDTH):
        chunk = rows[start : start + n_blocks * WIDTH]
        out = chunk_buffer[: -(-len(chunk) // WIDTH)]
        if not kernel(source, chunk, columns, prototypes, offsets, out):
            table.check_values()
        yield out


def compute_log_marginal_adequacy(table: Table, prototypes: Prototypes) -> np.ndarray:
    """Compute log adequacies of shape (n_samples, n_prototypes, n_features)."""
    result = np.empty((-(-len(table) // WIDTH), WIDTH, *prototypes.centers.shape))
    block = 0
    for chunk in iter_log_adequacy_chunks(table, prototypes):
        result[block : block + len(chunk)] = chunk.transpose(0, 3, 1, 2)
        block += len(chunk)
    return result.reshape(-1, *prototypes.centers.shape)[: len(table)]


@cache
def _build_adequacy_kernel(numeric_form: int) -> Any:
    @compile_lean_kernel
    def fill_adequacy(
        source: StridedMatrix,
        rows: np.ndarray,
        columns: np.ndarray,
        prototypes: Prototypes,
        offsets: np.ndarray,
        out: np.ndarray,
    ) -> bool:
        buffer, row_stride, column_stride = source
        forms, lows, spans, centers, extents, frequencies, level_starts = prototypes
        n_prototypes, n_features = centers.shape
        invalid = broadcast_scalar(0.0)
        for block in range(len(out)):
            spacing = fill_offsets(rows, block * WIDTH, row_stride, offsets)
            for j in range(n_features):
                offset, stride = (block * n_prototypes * n_features + j) * WIDTH, n_features * WIDTH
                x = load_at_offsets(buffer, columns[0, j] * column_stride, offsets, spacing)
                if forms[j] == FREQUENCY:
                    for k in range(n_prototypes):
                        levels = frequencies[k, level_starts[j] :]
                        _store_log_frequency(x, levels, out, offset + k * stride)
                    continue
                invalid = select_lanes(x * x == np.inf, 1.0, invalid)
                scaled = scale_to_unit(x, lows[j], 1.0 / spans[j])
                if forms[j] != SIMILARITY:
                    for k in range(n_prototypes):
                        a, b = compute_coefficients(numeric_form, centers[k, j], extents[k, j])
                        store_lanes(
                            out,
                            offset + k * stride,
                            compute_log_membership(numeric_form, scaled, a, b),
                        )
                    continue
                upper = load_at_offsets(buffer, columns[1, j] * column_stride, offsets, spacing)
                invalid = select_lanes(
                    upper * upper == np.inf, 1.0, select_lanes(x > upper, 1.0, invalid)
                )
                upper = scale_to_unit(upper, lows[j], 1.0 / spans[j])
                for k in range(n_prototypes):
                    adequacy = compute_similarity(scaled, upper, centers[k, j], extents[k, j])
                    logarithm = select_lanes(adequacy < 1e-15, _LOG_OF_ZERO, log(adequacy))
                    store_lanes(out, offset + k * stride, logarithm)
        return not any_lane(invalid > 0.0)

    return fill_adequacy


@compile_inline
def _store_log_frequency(codes: Lanes, levels: np.ndarray, out: np.ndarray, offset: int) -> None:
    """Look up the frequency of each level code, using ``out`` as scratch."""
    store_lanes(out, offset, codes)
    buffer = out.flat
    for index in range(offset, offset + WIDTH):
        if buffer[index] == buffer[index]:
            buffer[index] = levels[int(buffer[index])]
    store_lanes(out, offset, log(load_lanes(out, offset)))
