"""Aggregation of marginal adequacies into the global adequacy.

Each connective's T and S are functions of a running sum or extreme along the features, and
the global adequacy is linear in the exigency. So one pass serves every signature size and
every exigency. A feature's weight is the number of times that it counts.
"""

from typing import Any

import numpy as np

from .._simd.elementary import exp, log
from .._simd.jit import compile_inline, compile_lean_kernel
from .._simd.lanes import (
    WIDTH,
    Lanes,
    broadcast_scalar,
    clip_above,
    clip_below,
    load_lanes,
    select_lanes,
    store_lanes,
    sum_lanes,
)
from .._table import Table
from .adequacy import iter_log_adequacy_chunks
from .summary import Prototypes

GEOMETRIC, MINMAX, PRODUCT, LUKASIEWICZ, HAMACHER, TRIPLE_PI = range(6)
CONNECTIVES = {
    "geometric": GEOMETRIC,
    "minmax": MINMAX,
    "product": PRODUCT,
    "lukasiewicz": LUKASIEWICZ,
    "hamacher": HAMACHER,
    "3pi": TRIPLE_PI,
}
# The sum of logarithms alone, which is all that two connectives need at exigency 1.
_LOG_SUM = 6
GEOMETRIC_CEILING = 1 - 1e-6
_UNDERFLOW = -700.0

# Accumulators of the t-norm T, the t-conorm S and the feature weights.
Sums = tuple[Lanes, Lanes, Lanes]


def compute_adequacy_scores(
    table: Table,
    prototypes: Prototypes,
    connective: int,
    exigencies: Any,
    feature_weights: np.ndarray,
    sizes: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute scores of shape (n_sizes, n_exigencies, n_prototypes, n_samples).

    A score is the logarithm of the global adequacy; for 3pi it is the logit, which separates
    adequacies that round to 1. ``sizes`` is ascending and counts the leading features. The
    second result is the summed weight of the observed features, with one entry on axis 1.
    """
    exigencies, sizes = np.array(exigencies, dtype=float), np.array(sizes, dtype=np.intp)
    feature_weights = np.require(feature_weights, float, ["C", "W"])
    accumulator = choose_accumulator(connective, exigencies)
    length = -(-len(table) // WIDTH) * WIDTH
    totals = np.empty((3, len(sizes), len(prototypes.centers), length))
    start = 0
    for chunk in iter_log_adequacy_chunks(table, prototypes):
        _accumulate_chunk(chunk, feature_weights, sizes, accumulator, start, totals)
        start += len(chunk) * WIDTH
    t, s, count = totals[:, :, None, :, : len(table)]
    shape = (len(sizes), len(exigencies), *t.shape[2:])
    with np.errstate(divide="ignore", invalid="ignore"):
        if connective == TRIPLE_PI:
            return np.broadcast_to(t - s, shape), count
        log_t = _compute_log_conjunction(connective, t, count)
        if accumulator == _LOG_SUM:
            result = np.broadcast_to(log_t, shape)
        else:
            exigency = exigencies[:, None, None]
            mixed = _compute_log_mixture(
                log_t, _compute_log_disjunction(connective, s, count), exigency
            )
            result = np.where(exigency == 1, log_t, mixed)
    return (result if count.all() else np.where(count > 0, result, np.log(0.5))), count


def choose_accumulator(connective: int, exigencies: Any) -> int:
    """Choose the cheapest sums of `add_adequacy` that suffice for ``exigencies``."""
    strict = connective in (GEOMETRIC, PRODUCT) and np.all(exigencies == 1)
    return _LOG_SUM if strict else connective


def combine_prototype_scores(
    scores: np.ndarray, count: np.ndarray, membership: np.ndarray, connective: int
) -> np.ndarray:
    """Merge prototypes into classes; ``membership`` is the weight of each in each class.

    The merge is a power mean whose exponent undoes the connective's averaging, so that
    prototypes add like the components of a mixture.
    """
    power = 1.0 if connective in (PRODUCT, TRIPLE_PI) else np.maximum(count[..., :1, :], 1e-9)
    with np.errstate(divide="ignore"):
        merged = [
            np.logaddexp.reduce(
                (scores * power)[..., row > 0, :] + np.log(row[row > 0, None]), axis=-2
            )
            for row in membership
        ]
    return np.where(count[..., :1, :] > 0, np.stack(merged, axis=-2) / power, scores[..., :1, :])


def compute_log_adequacy(scores: np.ndarray, connective: int) -> np.ndarray:
    """Convert adequacy scores to log global adequacies."""
    return -np.logaddexp(0.0, -scores) if connective == TRIPLE_PI else scores


def normalize_adequacy(scores: np.ndarray, connective: int) -> np.ndarray:
    """Normalize the global adequacies to sum to 1 over the classes, on axis -2."""
    logarithms = np.maximum(compute_log_adequacy(scores, connective), np.finfo(float).min)
    result = logarithms - logarithms.max(axis=-2, keepdims=True)
    np.exp(result, out=result)
    result /= result.sum(axis=-2, keepdims=True)
    if connective == TRIPLE_PI:
        # One ulp keeps the class with the highest score first when the results round alike.
        is_lower = scores < scores.max(axis=-2, keepdims=True)
        tied = is_lower & (result == result.max(axis=-2, keepdims=True))
        result[tied] = np.nextafter(result[tied], 0.0)
    return result


def _compute_log_conjunction(connective: int, t: np.ndarray, count: np.ndarray) -> np.ndarray:
    if connective == GEOMETRIC:
        return t / count
    if connective == LUKASIEWICZ:
        return np.log(np.maximum(1 - t, 0.0))
    return -np.log1p(t) if connective == HAMACHER else t


def _compute_log_disjunction(connective: int, s: np.ndarray, count: np.ndarray) -> np.ndarray:
    if connective in (GEOMETRIC, PRODUCT):
        return np.log(-np.expm1(s / count if connective == GEOMETRIC else s))
    if connective == LUKASIEWICZ:
        return np.log(np.minimum(s, 1.0))
    return -np.log1p(1 / s) if connective == HAMACHER else s


def _compute_log_mixture(log_t: np.ndarray, log_s: np.ndarray, exigency: np.ndarray) -> np.ndarray:
    # S is never below T, which replaces it where every adequacy underflows.
    log_s = np.maximum(log_s, log_t)
    ratio = np.exp(np.fmin(log_t - log_s, 0.0))  # 1 where both are 0
    return log_s + np.log(exigency * ratio + (1 - exigency))


_inline_conjunction = compile_inline(_compute_log_conjunction)
_inline_disjunction = compile_inline(_compute_log_disjunction)
_inline_mixture = compile_inline(_compute_log_mixture)


@compile_inline
def compute_adequacy_score(
    connective: int, exigency: float, t: float, s: float, count: float
) -> float:
    """Compute one score of `compute_adequacy_scores` inside a kernel; ``count`` must be > 0."""
    if connective == TRIPLE_PI:
        return t - s
    log_t = _inline_conjunction(connective, t, count)
    if exigency == 1:
        return log_t
    return _inline_mixture(log_t, _inline_disjunction(connective, s, count), exigency)


@compile_inline
def initialize_sums(connective: int) -> Sums:
    """Create the sums of zero features."""
    return (
        broadcast_scalar(0.0),
        broadcast_scalar(-np.inf if connective == MINMAX else 0.0),
        broadcast_scalar(0.0),
    )


@compile_inline
def add_adequacy(connective: int, sums: Sums, log_m: Lanes, weight: float) -> Sums:
    """Add one log marginal adequacy to the sums, skipping NaN."""
    t, s, count = sums
    observed = log_m == log_m
    count = select_lanes(observed, count + weight, count)
    if connective == MINMAX:
        return clip_above(t, log_m), clip_below(s, log_m), count
    t_term, s_term = _compute_sum_terms(connective, log_m)
    return (
        select_lanes(observed, t + weight * t_term, t),
        select_lanes(observed, s + weight * s_term, s),
        count,
    )


@compile_inline
def reduce_lanes(connective: int, sums: Sums, scratch: np.ndarray) -> tuple[float, float, float]:
    """Combine the sums of one sample whose features are spread over the lanes."""
    if connective != MINMAX:
        return sum_lanes(sums[0]), sum_lanes(sums[1]), sum_lanes(sums[2])
    store_lanes(scratch, 0, sums[0])
    store_lanes(scratch, WIDTH, sums[1])
    t, s = scratch[0, 0], scratch[1, 0]
    for lane in range(1, WIDTH):
        t, s = clip_above(t, scratch[0, lane]), clip_below(s, scratch[1, lane])
    return t, s, sum_lanes(sums[2])


@compile_inline
def _compute_sum_terms(connective: int, log_m: Lanes) -> tuple[Lanes, Lanes]:
    """Compute the terms that one adequacy adds to the sums of T and S."""
    if connective == _LOG_SUM:
        return log_m, broadcast_scalar(0.0)
    m = select_lanes(log_m < _UNDERFLOW, 0.0, clip_above(exp(log_m), 1.0))
    if connective == LUKASIEWICZ:
        return 1.0 - m, m
    if connective == HAMACHER:
        return (1.0 - m) / m, m / (1.0 - m)
    m = clip_above(m, GEOMETRIC_CEILING if connective == GEOMETRIC else 1.0)
    # The series is exact where 1 - m would round.
    return log_m, select_lanes(m < 1e-4, m * (-1.0 - m * (0.5 + m * (1 / 3))), log(1.0 - m))


@compile_lean_kernel
def _accumulate_chunk(
    chunk: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    connective: int,
    start: int,
    totals: np.ndarray,
) -> None:
    """Write the running sums after each of ``sizes`` features, from sample ``start`` on."""
    n_blocks, n_prototypes, n_features, _ = chunk.shape
    length, plane = totals.shape[3], totals.size // 3
    for block in range(n_blocks):
        for k in range(n_prototypes):
            sums = initialize_sums(connective)
            for step in range(len(sizes)):
                for j in range(sizes[step - 1] if step else 0, sizes[step]):
                    weight = weights[j]
                    if weight == 0.0:
                        continue
                    log_m = load_lanes(chunk, ((block * n_prototypes + k) * n_features + j) * WIDTH)
                    sums = add_adequacy(connective, sums, log_m, weight)
                t, s, count = sums
                offset = (step * n_prototypes + k) * length + start + block * WIDTH
                store_lanes(totals, offset, t)
                store_lanes(totals, plane + offset, s)
                store_lanes(totals, 2 * plane + offset, count)
