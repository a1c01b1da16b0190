"""Normalizing, pooling and selecting features across several cohorts."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from .._fuzzy.moments import MIN_VARIATION
from .._table import CATEGORICAL, Table, accepts_table
from .._table.labels import check_same_samples
from ..exceptions import InputError
from .components import get_final_step
from .design import count_samples
from .fitting import convert_input, fit_clone


def group_rows(
    X: Any, column: Any, name: str, *, skip_missing: bool = False
) -> dict[Any, np.ndarray]:
    """Map each value of a column that describes the samples to its rows, by sorted value."""
    if np.shape(column) != (sample_count := count_samples(X),):
        raise InputError(f"{name} has shape {np.shape(column)}; expected ({sample_count},).")
    check_same_samples(X, column, name)
    codes, values = pd.Series(column).factorize(sort=True)
    if (codes < 0).any() and not skip_missing:
        raise InputError(f"{name} is missing in row {np.argmax(codes < 0)}.")
    return {value: np.flatnonzero(codes == code) for code, value in enumerate(values)}


def normalize_cohort(cohort: Table, normalizer: Any, train: np.ndarray | None = None) -> Table:
    """Put a cohort on the common scale, estimated from the rows ``train`` or from all."""
    training = cohort if train is None else cohort.take(train)
    if normalizer is None:
        return cohort.with_values(_compute_z_scores(cohort, training))
    fitted = fit_clone(normalizer, convert_input(normalizer, training), None)
    output = fitted.transform(convert_input(normalizer, cohort))
    values = output.values if isinstance(output, Table) else np.asarray(output)
    if values.shape != cohort.shape:
        raise InputError(
            f"normalizer must keep all {cohort.shape[1]} columns; it returned {values.shape[1]}."
        )
    return cohort.with_values(values)


def concatenate_cohorts(cohorts: list[Table]) -> Table:
    """Stack the samples of several tables that have the same features."""
    values = np.concatenate([cohort.values for cohort in cohorts])
    return Table(values, cohorts[0].schema, named=cohorts[0].named)


def select_feature_indices(
    selector: Any, table: Table, y: np.ndarray, groups: Any = None
) -> np.ndarray:
    """Fit a clone of any selector, and return its features, best first if it ranks them."""
    takes_table, schema = accepts_table(selector), table.schema
    selector = fit_clone(selector, table if takes_table else table.to_frame(), y, groups)
    final_step = get_final_step(selector)
    if hasattr(final_step, "selected_features_") and (final_step is selector or takes_table):
        selected, names = final_step.selected_features_, schema.names
        features = np.arange(len(schema))
    else:
        selected, names = selector.get_feature_names_out(), schema.columns
        features = schema.column_features
    indices = pd.Index(names).get_indexer(pd.Index(selected))
    if (indices < 0).any() or not len(indices):
        raise InputError(f"selector must select columns of X; it returned {list(selected[:3])}.")
    return pd.unique(features[indices])


def merge_signatures(signatures: Collection[np.ndarray], table: Table) -> np.ndarray:
    """List the features of any signature: by votes, then by mean rank, then by name."""
    features, inverse, votes = np.unique(
        np.concatenate(list(signatures)), return_inverse=True, return_counts=True
    )
    ranks = np.bincount(inverse, np.concatenate([np.arange(len(one)) for one in signatures]))
    return features[np.lexsort((table.schema.names[features].astype(str), ranks, -votes))]


def _compute_z_scores(cohort: Table, training: Table) -> np.ndarray:
    """Standardize numbers, and both bounds of an interval by its midpoints; keep categories."""
    midpoints = training.compute_midpoints()
    is_measured = training.schema.kinds != CATEGORICAL
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Empty features.
        means = np.where(is_measured, np.nanmean(midpoints, axis=0, dtype=np.float64), 0)
        deviations = np.sqrt(np.nanmean((midpoints - means) ** 2, axis=0))
    ranges = np.fmax.reduce(midpoints) - np.fmin.reduce(midpoints)
    scales = np.where(is_measured & (ranges > MIN_VARIATION), deviations, 1)
    features = cohort.schema.column_features
    return (cohort.values - means[features]) / scales[features]
