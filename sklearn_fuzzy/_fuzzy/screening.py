"""Bounds on the margins under leave-one-out, which exclude most features from a ranking.

A Gaussian membership moves by at most 0.607 for a shift of one SD, and by at most 0.736 for a
change of 1 in log SD. That bounds how far each balanced two-class margin can move, and a
feature whose best case is below enough others' worst case needs no exact margin.
"""

import numpy as np

from .._simd.jit import compile_kernel
from .._table import Table
from .._table.labels import Labels
from .margins import compute_feature_margins
from .memberships import GAUSSIAN, MIN_SD, Membership
from .moments import COUNT
from .summary import build_prototypes, compute_feature_moments, summarize_classes

_BY_SHIFT, _BY_LOG_SPREAD = 0.607, 0.736
_ROUNDING = 1e-9


class LeaveOneOutScreen:
    """Margin bounds for unweighted samples of two classes, under the Gaussian membership."""

    def __init__(self, table: Table, labels: Labels, membership: Membership) -> None:
        self._codes = labels.codes
        self._margins = compute_feature_margins(table, labels, membership)
        summary = summarize_classes(table, labels.codes, labels.weights, 2)
        shrunk = build_prototypes(summary, table.schema, membership)
        plain = build_prototypes(summary, table.schema, Membership(GAUSSIAN))
        self._values = np.ascontiguousarray(table.get_bounds()[0])  # Each fold reads one row.
        self._lows, self._spans = shrunk.lows, shrunk.spans
        self._unshrunk_share = 1 - membership.shrinkage
        counts = compute_feature_moments(summary, table.schema)[COUNT, 0] * (
            shrunk.forms == GAUSSIAN
        )
        spreads = np.maximum(shrunk.extents, MIN_SD)
        shift = np.abs(shrunk.centers[0] - shrunk.centers[1]) / spreads.min(axis=0)
        widening = np.abs(np.log(spreads[0] / spreads[1]))
        largest_sample_margin = np.minimum(_BY_SHIFT * shift + _BY_LOG_SPREAD * widening, 1)
        # What the class's mean margin can gain by losing its worst sample.
        removal = largest_sample_margin * 2 / np.maximum(labels.class_sizes - 1, 1)[:, None]
        statistics = shrunk.centers, shrunk.extents**2, plain.extents**2, counts, removal
        self._statistics = np.stack(statistics, axis=1)

    def find_candidates(self, left_out: int, size: int) -> np.ndarray:
        """List features that include the ``size`` best without the sample ``left_out``."""
        x = (self._values[left_out] - self._lows) / self._spans
        slack = _compute_slack(x, *self._statistics[self._codes[left_out]], self._unshrunk_share)
        threshold = -np.partition(slack - self._margins, size - 1)[size - 1]
        return (self._margins + slack >= threshold).nonzero()[0]


@compile_kernel
def _compute_slack(
    x: np.ndarray,
    centers: np.ndarray,
    variances: np.ndarray,
    plain_variances: np.ndarray,
    counts: np.ndarray,
    removal: np.ndarray,
    unshrunk_share: float,
) -> np.ndarray:
    """Bound the change of each margin when a class loses the sample of scaled values ``x``."""
    slack = np.empty(len(x))
    for j in range(len(x)):
        deviation = abs(x[j] - centers[j]) if x[j] == x[j] else 0.0
        shift = deviation / (counts[j] - 1)
        change = abs(plain_variances[j] - counts[j] * deviation * shift)
        change *= unshrunk_share / (counts[j] - 2)
        least_variance = max(variances[j] - change, MIN_SD**2)
        bound = 2 * _BY_SHIFT * shift / np.sqrt(least_variance)
        bound += _BY_LOG_SPREAD * change / least_variance + removal[j] + _ROUNDING
        # Nothing is known of a feature that loses its extreme, or that has no Gaussian.
        unknown = (abs(x[j] - 0.5) > 0.5 - _ROUNDING) | (counts[j] < 3) | (bound != bound)
        slack[j] = np.inf if unknown else bound
    return slack
