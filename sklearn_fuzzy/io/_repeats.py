"""Find the same patient twice, from the expression profiles alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._names import match_genes
from ..exceptions import InputError
from ._profile_matching import (
    MIN_GENE_COUNT,
    MIN_SAMPLE_COUNT,
    normalize_profiles,
    score_matches,
    standardize_genes,
)

_PAIR = np.dtype(
    [
        ("first", int),
        ("second", int),
        ("correlation", float),
        ("is_confident", bool),
        ("is_grouped", bool),
    ]
)
_THOROUGH_GENE_COUNT = 100
_GENE_COUNT_RANGE = 500, 5000
_CELL_COUNT = 5_000_000
_MIN_PRIVATE_VALUES = 5
_HIGH_CORRELATION = 0.9
_MIN_NOISY_PATIENT_COUNT = 6
# Evidence of a confident and of a possible match. Samples that were processed together share
# artifacts, so one cohort needs more than two.
_WITHIN_THRESHOLDS = 1.0, 0.85
_BETWEEN_THRESHOLDS = 0.65, 0.45
_MIN_EVIDENCE = 0.3
# Many doubtful matches show a design with noisy replicates, in which weaker ones count too. Each
# entry is an evidence, the share of samples that must reach it, and the threshold that follows.
_NOISY_DESIGN_RULES = (0.7, 0.1, 0.45), (0.55, 0.6, _MIN_EVIDENCE), (0.4, 0.8, _MIN_EVIDENCE)


@dataclass(frozen=True)
class Repeats:
    """Samples that seem to come from one patient.

    Attributes
    ----------
    confident, possible : DataFrame
        One row for each pair, closest first, with the columns ``sample``, ``match`` and
        ``correlation``. With two cohorts, ``match`` is the sample of the second.
    groups : ndarray of shape (n_samples,)
        Code of each sample's patient, those of the second cohort last; a splitter takes it as
        ``groups``. Confident and possible matches share a code, except equal rows of a table so
        coarse that chance explains them.
    is_thorough : bool
        Whether there were enough samples and genes to recognize a noisy second measurement.
    """

    confident: pd.DataFrame
    possible: pd.DataFrame
    groups: np.ndarray
    is_thorough: bool


def find_repeats(
    X: pd.DataFrame | np.ndarray,
    other: pd.DataFrame | np.ndarray | None = None,
    *,
    strata: ArrayLike | None = None,
) -> Repeats:
    """Find the replicates in one cohort, or the patients that two cohorts share.

    No labels or sample names are used. Each gene is standardized within its cohort, so two
    cohorts may be on different scales. With fewer than 20 genes or 10 samples, only equal rows
    match.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Cohort to search. It may have missing values and categorical columns.
    other : DataFrame or array-like of shape (n_other_samples, n_other_features), optional
        Second cohort, compared on the features that have the same name in both. Only pairs
        with a sample from each are then reported.
    strata : array-like of shape (n_samples,), optional
        Batch of each sample of ``X``. Batch means are removed before the comparison.

    Returns
    -------
    Repeats
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    cohorts = [pd.DataFrame(X)]
    if other is not None:
        cohorts = _align_features(cohorts[0], pd.DataFrame(other))
    if any(cohort.empty for cohort in cohorts):
        raise InputError("A cohort needs at least one sample and one feature.")
    batches = None
    if strata is not None:
        batches = pd.factorize(np.asarray(strata, dtype=object), use_na_sentinel=False)[0]
        if len(batches) != len(cohorts[0]):
            raise InputError(f"X has {len(cohorts[0])} samples, but strata has {len(batches)}.")
    names = np.concatenate([cohort.index.to_numpy(dtype=object) for cohort in cohorts])
    values, categories = _extract_features(cohorts)
    offset = 0 if other is None else len(cohorts[0])  # First row of the second cohort.

    pairs = np.concatenate(
        [
            _find_equal_pairs(values, categories, offset),
            _find_similar_pairs(values, offset, batches),
        ]
    )
    # A pair that was found in both ways keeps its stronger entry.
    pairs = pairs[np.lexsort((~pairs["is_grouped"], ~pairs["is_confident"]))]
    pairs = pairs[np.unique(pairs[["first", "second"]], return_index=True)[1]]
    pairs = pairs[np.argsort(-pairs["correlation"], kind="stable")]
    edges = pairs["first"][pairs["is_grouped"]], pairs["second"][pairs["is_grouped"]]
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(len(names), len(names)))
    confident, possible = (
        pd.DataFrame(
            {
                "sample": names[p["first"]],
                "match": names[p["second"]],
                "correlation": p["correlation"],
            }
        )
        for p in (pairs[pairs["is_confident"]], pairs[~pairs["is_confident"]])
    )
    return Repeats(
        confident=confident,
        possible=possible,
        groups=connected_components(graph, directed=False)[1],
        is_thorough=values.shape[1] >= _THOROUGH_GENE_COUNT
        and min(map(len, cohorts)) >= MIN_SAMPLE_COUNT,
    )


def _align_features(first: pd.DataFrame, second: pd.DataFrame) -> list[pd.DataFrame]:
    if not (first.columns.is_unique and second.columns.is_unique):
        raise InputError("Two cohorts are compared by feature name, so each name must occur once.")
    if first.columns.equals(second.columns):
        return [first, second]
    shared = match_genes(first.columns, second.columns)
    if not shared:
        raise InputError(
            "The cohorts have no feature name in common. Map their identifiers to the same kind."
        )
    return [first[list(shared)], second[list(shared.values())]]


@np.errstate(over="ignore")
def _extract_features(cohorts: list[pd.DataFrame]) -> tuple[np.ndarray, np.ndarray]:
    """Stack a bounded number of the genes as float32, and the other columns as text."""
    is_numeric = np.all(
        [[dtype.kind in "fiu" for dtype in c.dtypes.tolist()] for c in cohorts], axis=0
    )
    count = np.clip(_CELL_COUNT // sum(map(len, cohorts)), *_GENE_COUNT_RANGE)
    # Evenly spaced genes: a choice by variance would depend on each cohort's scale.
    genes = np.flatnonzero(is_numeric)
    genes = genes[np.linspace(0, len(genes), min(count, len(genes)), endpoint=False, dtype=int)]
    values = np.vstack([c.iloc[:, genes].to_numpy(np.float32, na_value=np.nan) for c in cohorts])
    values = np.ascontiguousarray(values)
    values[np.isinf(values)] = np.nan
    return values, np.vstack([c.iloc[:, ~is_numeric].to_numpy(str) for c in cohorts])


def _make_pairs(*columns: ArrayLike) -> np.ndarray:
    """Build a record array from the fields of `_PAIR`, in order."""
    return np.rec.fromarrays(np.broadcast_arrays(*columns), dtype=_PAIR)


def _find_equal_pairs(values: np.ndarray, categories: np.ndarray, offset: int) -> np.ndarray:
    """Pair equal rows; confidently if they share enough values that no other row has."""
    # Adding 0 turns -0.0 into 0.0, and infinity gives every NaN one bit pattern.
    numbers = (row.tobytes() for row in np.where(np.isnan(values), np.inf, values + 0))
    keys = zip(numbers, map(tuple, categories), strict=True)
    earliest: dict[tuple, int] = {}
    origins = np.array([earliest.setdefault(key, row) for row, key in enumerate(keys)])
    rows = np.arange(len(values))
    copies = rows[(origins < offset) & (rows >= offset) if offset else origins != rows]
    is_confident = np.empty(0)
    if len(copies):
        distinct = pd.DataFrame(values[:, :500]).loc[list(earliest.values())]
        is_private = distinct.rank(method="min") == distinct.rank(method="max")
        private = distinct.where(is_private).loc[origins[copies]]
        is_confident = private.nunique(axis=1).to_numpy() >= _MIN_PRIVATE_VALUES
    return _make_pairs(origins[copies], copies, 1.0, is_confident, is_confident)


def _find_similar_pairs(values: np.ndarray, offset: int, strata: np.ndarray | None) -> np.ndarray:
    """Pair the samples whose evidence reaches a threshold."""
    count = max(offset, len(values) - offset)
    if count < MIN_SAMPLE_COUNT or values.shape[1] < MIN_GENE_COUNT:
        return np.empty(0, _PAIR)
    matches = _score_between(values, offset, strata) if offset else _score_within(values, strata)
    if matches.empty:
        return np.empty(0, _PAIR)
    confident, possible = _BETWEEN_THRESHOLDS if offset else _WITHIN_THRESHOLDS
    evidence, rows = matches["evidence"], matches[["first", "second"]]
    # Bonferroni bounds on chance matches, among all pairs and among those of one sample.
    is_significant = matches["z_score"] >= np.sqrt(2 * np.log(50 * count**2))
    is_plausible = matches["z_score"] >= np.sqrt(2 * np.log(20 * count))
    if not offset and values.shape[1] < _THOROUGH_GENE_COUNT:
        possible = confident  # A few correlated features give doubtful matches by chance.
    is_match = is_significant & (evidence >= possible)
    is_confident = is_match & (
        (evidence >= confident) | (matches["correlation"] >= _HIGH_CORRELATION)
    )
    settled = np.unique(rows[is_confident])
    is_open = ~rows.isin(settled).all(axis=1)
    for trigger, share, threshold in () if offset else _NOISY_DESIGN_RULES:
        is_doubtful = is_plausible & (evidence >= trigger)
        doubtful = np.setdiff1d(rows[is_doubtful], settled)
        # A set of k matches has k (k + 1) / 2 pairs, so this sum counts patients.
        sizes = matches.loc[is_doubtful, "size"]
        patient_count = np.sum(2 / (sizes * (sizes + 1)))
        if len(doubtful) >= share * len(values) and patient_count >= _MIN_NOISY_PATIENT_COUNT:
            is_match |= is_plausible & is_open & (evidence >= threshold)
    pairs = matches[is_match]
    return _make_pairs(
        pairs["first"], pairs["second"], pairs["correlation"], is_confident[is_match], True
    )


def _score_within(values: np.ndarray, strata: np.ndarray | None) -> pd.DataFrame:
    profiles, gene_counts = normalize_profiles(standardize_genes(values, strata))
    matches = score_matches(profiles, profiles, gene_counts, _MIN_EVIDENCE)
    # Large, loose clusters that make up most of the cohort are subtypes, not patients.
    is_large = (matches["size"] >= max(8, len(values) / 8)) & (
        matches["correlation"] < _HIGH_CORRELATION
    )
    if matches.loc[is_large, "query"].nunique() >= len(values) / 2:
        matches = matches[~is_large]
    return _average_directions(matches, 2)


def _score_between(values: np.ndarray, offset: int, strata: np.ndarray | None) -> pd.DataFrame:
    first, second = np.split(values, [offset])
    if min(len(first), len(second)) >= MIN_SAMPLE_COUNT:
        scores = np.vstack([standardize_genes(first, strata), standardize_genes(second)])
    else:  # A few samples cannot set their own scale.
        scores = standardize_genes(values)
    profiles, gene_counts = normalize_profiles(scores)
    # Two standard errors, which the low thresholds between cohorts do not cover.
    margin = 2 / np.sqrt(values.shape[1])
    parts, directions = (slice(0, offset), slice(offset, None)), []
    for own, searched in (parts, parts[::-1]):
        if len(profiles[searched]) >= MIN_SAMPLE_COUNT:
            matches = score_matches(
                profiles[own], profiles[searched], gene_counts[own], _BETWEEN_THRESHOLDS[1]
            )
            if matches.empty:
                return matches
            matches["evidence"] -= margin
            matches["query"] += own.start
            matches["reference"] += searched.start
            directions.append(matches)
    return _average_directions(pd.concat(directions), len(directions))


def _average_directions(matches: pd.DataFrame, direction_count: int) -> pd.DataFrame:
    """Keep the pairs that were found from each direction, with their mean scores."""
    if matches.empty:
        return matches
    matches = matches.sort_values("evidence").drop_duplicates(["query", "reference"], keep="last")
    ends = matches[["query", "reference"]].to_numpy()
    pairs = matches.assign(first=ends.min(axis=1), second=ends.max(axis=1))
    grouped = pairs.groupby(["first", "second"])[["correlation", "evidence", "z_score", "size"]]
    return grouped.mean()[grouped.size() == direction_count].reset_index()
