"""Detection of the scale of expression values. docs/file-formats.md gives the rules."""

from typing import Literal

import msgspec
import numpy as np
import pandas as pd

from .._table import find_bound_pairs
from . import _sources

SCALE_ATTRIBUTE = "scale"

_MAX_SAMPLES = 100
_MAX_FEATURES = 5000
# A narrower table may hold clinical variables, or a panel whose genes all follow the outcome.
_MIN_FEATURES = 40
_MAX_LOG_VALUE = 30
_MAX_CT_VALUE = 50
_MIN_CT_MEDIAN = 15


class ScaleDecision(msgspec.Struct, frozen=True):
    """Scale of an expression table, with the evidence for it.

    Attributes
    ----------
    scale : {"log", "linear", "counts", "ct"}
        ``"log"`` stands for any values that are used as they are, z-scores and clinical
        variables included.
    reason : str
        A sentence that gives the evidence.
    is_conclusive : bool
        False if the table is too narrow to tell, so that ``"log"`` is only the default.
    """

    scale: Literal["log", "linear", "counts", "ct"]
    reason: str
    is_conclusive: bool = True


def detect_scale(frame: pd.DataFrame) -> ScaleDecision:
    """Decide whether a table holds log values, linear values, counts or Ct values.

    Parameters
    ----------
    frame : DataFrame of shape (n_samples, n_features)
        Only the numeric columns are examined. The readers set ``attrs["scale"]`` if the file
        itself indicates Ct values or counts, and that is followed if the values agree.

    Returns
    -------
    ScaleDecision
    """
    positions = np.flatnonzero([dtype.kind in "fiu" for dtype in frame.dtypes])
    subset = frame.iloc[_subsample_positions(np.arange(len(frame)), _MAX_SAMPLES)]
    subset = subset.iloc[:, _subsample_positions(positions, _MAX_FEATURES)]
    matrix = subset.to_numpy(dtype=float, na_value=np.nan)
    values = matrix[np.isfinite(matrix)]
    declared = frame.attrs.get(SCALE_ATTRIBUTE)
    if reason := _find_ct_evidence(values, declared == "ct"):
        return ScaleDecision("ct", reason)
    if declared == "counts" and values.max(initial=0) > _MAX_LOG_VALUE:
        return ScaleDecision("counts", "The file declares its values as read counts.")
    if len(positions) < _MIN_FEATURES or not len(values):
        reason = f"With {len(positions)} numeric features, the values are used as they are."
        return ScaleDecision("log", reason, is_conclusive=False)
    if 4 * len(find_bound_pairs(map(str, frame.columns))) > len(positions):
        return ScaleDecision("log", "The features are intervals, and are used as they are.")

    low, median, high = _compute_typical_range(matrix)
    is_sparse_counts = low == median == 0 and high > 2 and len(positions) >= 500
    if high > _MAX_LOG_VALUE or is_sparse_counts:
        if reason := _find_count_evidence(values, subset.columns):
            return ScaleDecision("counts", reason)
        # Unlogged expression is skewed to the right, unlike any log scale or z-score.
        if high > max(_MAX_LOG_VALUE, 3 * median, -2 * low):
            return ScaleDecision("linear", f"The values are right-skewed, and reach {high:,.0f}.")
    return ScaleDecision("log", f"A typical sample's values run from {low:.3g} to {high:.3g}.")


def _subsample_positions(positions: np.ndarray, max_count: int) -> np.ndarray:
    return positions[:: len(positions) // max_count + 1]


def _compute_typical_range(matrix: np.ndarray) -> np.ndarray:
    """Compute the low end, median and high end of the median sample.

    Trimming each sample ignores a few columns that are not genes, and the median over samples
    ignores a few samples on another scale.
    """
    ranges = []
    for row in matrix:
        if len(values := np.sort(row[np.isfinite(row)])):
            trim = min(max(3, len(values) // 500), len(values) // 2)
            ranges.append(values[[trim, len(values) // 2, -1 - trim]])
    return np.median(ranges, axis=0)


def _find_ct_evidence(values: np.ndarray, is_declared: bool) -> str | None:
    """Require a sign of qPCR, since log2 protein intensities have the range of Ct values."""
    if not len(values) or values.min() <= 0 or values.max() > _MAX_CT_VALUE:
        return None
    if np.median(values) < _MIN_CT_MEDIAN:
        return None
    if is_declared:
        return "The file comes from qPCR, and its values are in the range of Ct values."
    at_maximum = values == values.max()
    if (
        values.max() in _sources.CYCLE_COUNTS
        and at_maximum.sum() >= max(5, len(values) / 200)
        and np.mean(values[~at_maximum] % 1 > 0) > 0.5
    ):
        return f"The values stop at exactly {values.max():.0f}, the number of cycles of a qPCR run."
    return None


def _find_count_evidence(values: np.ndarray, features: pd.Index) -> str | None:
    """Rule out microarrays, whose intensities are often rounded, then look for integers."""
    minimum = values.min()
    has_floor = minimum > 1 and np.mean(values == minimum) > 0.02
    probe_count = sum(bool(_sources.PROBE_IDENTIFIER.fullmatch(str(name))) for name in features)
    if np.mean(values < 0) > 0.005 or has_floor or 2 * probe_count > len(features):
        return None
    positive = values[values > 0]
    if np.mean(positive % 1 == 0) > 0.9:
        return "The values are non-negative integers."
    # Estimated counts are fractional only where reads map to several genes. In a rounded TPM or
    # FPKM table, at most a tenth of the values are integers.
    small = positive[positive < 100]
    if minimum == 0 and len(small) >= _MIN_FEATURES and np.mean(small % 1 == 0) > 0.25:
        return "The values are non-negative and often integers, as estimated counts are."
    return None
