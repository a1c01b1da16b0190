"""Class prototypes, and the marginal adequacy of a scaled value to one of them."""

from typing import NamedTuple

import numpy as np

from .._parameters import check_number, check_option
from .._simd.elementary import log
from .._simd.jit import compile_inline
from .._simd.lanes import Lanes, broadcast_scalar, clip_above, clip_below, select_lanes, sqrt
from .moments import COUNT, MAXIMUM, MEAN, MIN_VARIATION, MINIMUM, SUM_OF_SQUARES, load_statistic

GAUSSIAN, BINOMIAL, BINOMIAL_DISTANCE, SIMILARITY, FREQUENCY = range(5)
MEMBERSHIPS = {"gaussian": GAUSSIAN, "binomial": BINOMIAL, "binomial_distance": BINOMIAL_DISTANCE}

MIN_SD = 0.01
NON_INFORMATIVE_SD = 0.25
_BINOMIAL_EPSILON = 1e-6
# A mean of equal values may be off by rounding, and must still count as the same point.
_HULL_TOLERANCE = 1e-12


class Membership(NamedTuple):
    """Membership function of numeric features, and the shrinkage of its SD."""

    form: int
    shrinkage: float = 0.0


def check_membership(name: str, shrinkage: float = 0.0) -> Membership:
    """Validate the ``membership`` and ``shrinkage`` parameters."""
    check_option("membership", name, MEMBERSHIPS)
    check_number("shrinkage", shrinkage, low=0, high=1)
    return Membership(MEMBERSHIPS[name], float(shrinkage))


@compile_inline
def scale_to_unit(x: Lanes, low: Lanes, inverse_span: Lanes) -> Lanes:
    """Scale and clip to [0, 1]; the result is NaN if ``x`` or ``inverse_span`` is."""
    return clip_above(clip_below((x - low) * inverse_span, 0.0), 1.0)


@compile_inline
def compute_coefficients(form: int, center: Lanes, extent: Lanes) -> tuple[Lanes, Lanes]:
    """Precompute the two coefficients of the membership function of a prototype."""
    if form == GAUSSIAN:
        return center, -0.5 / clip_below(extent * extent, MIN_SD**2)
    if form == SIMILARITY:
        return center, extent
    clipped = clip_above(clip_below(center, _BINOMIAL_EPSILON), 1.0 - _BINOMIAL_EPSILON)
    return log(clipped), log(1.0 - clipped)


@compile_inline
def compute_log_membership(form: int, x: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Compute the log membership of a scaled number; `compute_coefficients` gives a and b."""
    if form == GAUSSIAN:
        return (x - a) * (x - a) * b
    if form == BINOMIAL:
        return x * a + (1.0 - x) * b
    complement = clip_below(1.0 - x, 0.0)
    return clip_above(x * (a - log(x)) + complement * (b - log(complement)), 0.0)


@compile_inline
def compute_similarity(
    lower: Lanes, upper: Lanes, prototype_lower: Lanes, prototype_upper: Lanes
) -> Lanes:
    """Compute the similarity of a scaled interval to a prototype; NaN propagates."""
    shared = clip_above(upper, prototype_upper) - clip_below(lower, prototype_lower)
    hull = clip_below(upper, prototype_upper) - clip_above(lower, prototype_lower)
    overlap = clip_below(shared, 0.0)
    gap = overlap - shared
    return 0.5 * (select_lanes(hull < _HULL_TOLERANCE, 1.0, overlap / hull) + (1.0 - gap))


@compile_inline
def compute_feature_range(moments: np.ndarray) -> tuple[Lanes, Lanes]:
    """Compute the minimum and the span of a block of features from its moments.

    The span is NaN for a feature that is constant, or unobserved in some class.
    """
    low, min_upper, min_count = (
        broadcast_scalar(np.inf),
        broadcast_scalar(np.inf),
        broadcast_scalar(np.inf),
    )
    high, max_lower = broadcast_scalar(-np.inf), broadcast_scalar(-np.inf)
    last = len(moments) - 1
    for code in range(moments.shape[1]):
        low = clip_above(low, load_statistic(moments, 0, code, MINIMUM))
        high = clip_below(high, load_statistic(moments, last, code, MAXIMUM))
        max_lower = clip_below(max_lower, load_statistic(moments, 0, code, MAXIMUM))
        min_upper = clip_above(min_upper, load_statistic(moments, last, code, MINIMUM))
        min_count = clip_above(min_count, load_statistic(moments, 0, code, COUNT))
    varies = (max_lower - low) + (high - min_upper) > MIN_VARIATION
    return low, select_lanes(min_count > 0.0, select_lanes(varies, high - low, np.nan), np.nan)


@compile_inline
def compute_prototype(
    moments: np.ndarray, code: int, form: int, shrinkage: float, low: Lanes, span: Lanes
) -> tuple[Lanes, Lanes]:
    """Compute the center and extent of a class, in scaled units.

    They are the mean bounds under the similarity, and else the mean and the SD, whose
    square ``shrinkage`` moves toward that of the non-informative class.
    """
    count = load_statistic(moments, 0, code, COUNT)
    center = select_lanes(
        count > 0.0, (load_statistic(moments, 0, code, MEAN) - low) / span, np.nan
    )
    if form == SIMILARITY:
        return center, (load_statistic(moments, len(moments) - 1, code, MEAN) - low) / span
    # Weights that sum to under 2 are proportions, not counts, so Bessel's correction is omitted.
    variance = load_statistic(moments, 0, code, SUM_OF_SQUARES) / select_lanes(
        count < 2.0, count, count - 1.0
    )
    return center, sqrt(
        (1 - shrinkage) * (variance / span / span) + shrinkage * NON_INFORMATIVE_SD**2
    )
