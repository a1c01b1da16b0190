"""Detect values that are grossly off the training scale, and name the likely cause.

Distances are from the nearest class or from the whole training range, and no one feature can
dominate them, so a batch of one class or a patient with a few extreme genes passes.
"""

import numpy as np
import pandas as pd

from .._base.records import collect_field
from ._training import Distribution

LOGARITHMS = {"log2": np.log2, "log10": np.log10, "natural logarithm": np.log}
# Log expression stays below this, and typical intensities do not.
MAX_LOGARITHM = 30
_MIN_SAMPLES_FOR_SPREAD = 5


def check_range(values: np.ndarray, rows: list[Distribution]) -> tuple[np.ndarray, str | None]:
    """Find the samples that are off the scale, and describe any fault of the whole batch."""
    if not rows:
        return np.zeros(len(values), dtype=bool), None
    is_off_scale, frame = _is_far_off(values, 1, rows), pd.DataFrame(values)
    if 2 * is_off_scale.sum() <= frame.notna().any(axis=1).sum():
        rest = frame[~is_off_scale].dropna(how="all").drop_duplicates()
        if not _is_far_off(rest.median().to_numpy()[None], max(len(rest), 1), rows)[0]:
            return is_off_scale, _check_spread(rest, rows)
    distance = measure_class_distances(frame.median().to_numpy(), rows).mean()
    return is_off_scale, f"on average a feature lies {distance:,.1f} SD from the nearest class"


def explain_scale_fault(values: np.ndarray, rows: list[Distribution]) -> str:
    """Give the feature whose shift is the middle one as an example, and the likely cause."""
    frame, means = pd.DataFrame(values), collect_field(rows, "mean")
    medians = frame.median()
    shifts = np.abs(medians.to_numpy() - means)
    index = int(np.argsort(shifts)[np.count_nonzero(~np.isnan(shifts)) // 2])
    row, column = rows[index], frame[index]
    observed = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (column.min(), column.max())))
    example = f"{row.name!r} is {observed} here, and was {row.low:.3g} to {row.high:.3g}."
    if frame.min().min() >= 0 and check_range(values, rows)[1] is not None:
        for name, logarithm in LOGARITHMS.items():
            if check_range(logarithm(np.where(values > 0, values, np.nan)), rows)[1] is None:
                return f"{example} The values look unlogged or rescaled: their {name} would fit."
    expected, found = np.median(means), medians.median()
    if abs(expected) < MAX_LOGARITHM < found:
        return f"{example} The values look unlogged, and training had logarithms."
    if abs(found) < MAX_LOGARITHM < expected:
        return f"{example} The values look logged, and training had unlogged ones."
    return f"{example} Another batch, platform or normalization is the usual cause."


def find_unlogged_features(values: pd.DataFrame, rows: list[Distribution]) -> np.ndarray:
    """Find the features that are intensities or counts in a cohort, but logarithms in training."""
    was_logged = collect_field(rows, "high") < MAX_LOGARITHM
    candidates = values.loc[:, was_logged]
    is_large = candidates.max().median() > MAX_LOGARITHM
    return was_logged & bool(is_large and candidates.skew().median() > 0.5)


def measure_class_distances(values: np.ndarray, rows: list[Distribution]) -> np.ma.MaskedArray:
    """Measure how many SDs each value lies outside the span of the class means."""
    means = collect_field(rows, "class_means")
    return _measure_excess(values, means.min(axis=1), means.max(axis=1), rows)


def measure_range_distances(values: np.ndarray, rows: list[Distribution]) -> np.ma.MaskedArray:
    """Measure how many SDs each value lies outside the training range."""
    means, sds = collect_field(rows, "mean"), collect_field(rows, "sd")
    # A small training set has a narrow range, so it counts as at least two SDs each way.
    low = np.minimum(collect_field(rows, "low"), means - 2 * sds)
    high = np.maximum(collect_field(rows, "high"), means + 2 * sds)
    return _measure_excess(values, low, high, rows)


def _is_far_off(values: np.ndarray, sample_count: int, rows: list[Distribution]) -> np.ndarray:
    """Test whether each row is too far from training for the median of so many samples."""
    distances = measure_class_distances(values, rows)
    excess = np.ma.minimum(measure_range_distances(values, rows), 2).mean(axis=1)
    # Sampling error shrinks with more samples and features; differences between patients do not.
    feature_error = 1 / np.sqrt(np.maximum(distances.count(axis=1), 1))
    sample_error = 1 / np.sqrt(sample_count)
    is_far = excess > 0.15 + (0.25 + 1.1 * feature_error) * sample_error
    if sample_count > 1:
        is_far |= np.ma.median(distances, axis=1) > 0.8 + (0.7 + 3 * feature_error) * sample_error
    return is_far.filled(False) | _is_logged(values, rows)


def _is_logged(values: np.ndarray, rows: list[Distribution]) -> np.ndarray:
    """Detect logarithms, which lie within two SDs of intensities but below all of them."""
    lows, means = collect_field(rows, "low"), collect_field(rows, "mean")
    large = values[:, (lows > MAX_LOGARITHM) & (means > 5 * MAX_LOGARITHM)]
    counts = (~np.isnan(large)).sum(axis=1)
    return (counts >= 2) & ((np.abs(large) < MAX_LOGARITHM).sum(axis=1) == counts)


def _check_spread(values: pd.DataFrame, rows: list[Distribution]) -> str | None:
    if len(values) < _MIN_SAMPLES_FOR_SPREAD:
        return None
    sds, class_sds, overall = (
        values.std(),
        collect_field(rows, "class_sds"),
        collect_field(rows, "sd"),
    )
    wider = (sds / np.maximum(overall, class_sds.max(axis=1)))[overall > 0].median()
    narrower = (sds / class_sds.min(axis=1))[overall > 0].median()
    error = 1 / np.sqrt(len(values))
    if wider > 1.6 + 3 * error / np.sqrt(np.clip(sds.count(), 1, 4)):
        return f"the typical feature varies {wider:,.1f} times as much as it did there"
    if narrower < 0.65 * (1 - 2 * error):
        return f"the typical feature varies only {narrower:.2g} times as much as within a class"
    return None


def _measure_excess(
    values: np.ndarray, low: np.ndarray, high: np.ndarray, rows: list[Distribution]
) -> np.ma.MaskedArray:
    """Measure the SDs outside some limits; masked for a missing value or a constant feature."""
    sds = collect_field(rows, "sd")
    excess = np.maximum(np.maximum(low - values, values - high), 0)
    return np.ma.masked_invalid(excess / np.where(sds > 0, sds, np.nan))
