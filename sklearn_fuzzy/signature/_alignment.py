"""Bring another platform's values to the training scale, by one linear map for each feature."""

from collections.abc import Collection
from typing import Literal, Self

import numpy as np
import pandas as pd

from .._base.records import (
    MEASURED,
    Count,
    NonEmptyList,
    Positive,
    Record,
    check_distinct,
    collect_field,
    select_features,
)
from .._fuzzy.moments import MIN_VARIATION
from .._table import CATEGORICAL, Table
from ..exceptions import InputError
from ._range_check import find_unlogged_features
from ._training import Training, get_measurements

MIN_COHORT_SIZE = 20
MIN_REFERENCE_COUNT = 10
_MIN_FEATURES_FOR_MEANS = 10


class Line(Record, frozen=True):
    name: str
    log: bool
    factor: Positive
    offset: float


class Alignment(Record, frozen=True):
    method: Literal["cohort", "reference"]
    n_samples: Count
    features: NonEmptyList[Line]

    def __post_init__(self) -> None:
        check_distinct("features", (line.name for line in self.features))

    @classmethod
    def fit(
        cls, training: Training, prepared: Table, codes: np.ndarray | None, keep: Collection[str]
    ) -> Self:
        """Match each feature's mean and SD to those of training.

        With ``codes``, the classes of the samples, the match is to training samples in that mix
        of classes. The features in ``keep`` stay as they are.
        """
        min_count = MIN_COHORT_SIZE if codes is None else MIN_REFERENCE_COUNT
        if len(prepared) < min_count:
            raise InputError(_describe_too_few_samples(len(prepared), codes is None))
        values = get_measurements(prepared)[[row.name for row in training.feature_distributions]]
        logged = find_unlogged_features(
            values, training.feature_distributions
        ) & ~values.columns.isin(keep)
        values.loc[:, logged] = _take_logarithm(values.loc[:, logged].to_numpy())
        _check_not_inverted(values.loc[:, ~values.columns.isin(keep)], training, codes)
        means, sds = _compute_target_moments(training, values.notna().to_numpy(), codes)
        varies = values.max() - values.min() > MIN_VARIATION
        usable = (2 * values.count() >= min_count) & varies & (sds > 0)
        factors = sds / values.std(ddof=0)
        offsets = means - factors * values.mean()
        lines = [
            Line(name, False, 1.0, 0.0) if name in keep else Line(name, log, factor, offset)
            for name, log, factor, offset in zip(
                values.columns, logged.tolist(), factors, offsets, strict=True
            )
            if name in keep or usable[name]
        ]
        if not lines:
            raise InputError("Nothing can be aligned: no feature has values enough that vary.")
        return cls("cohort" if codes is None else "reference", len(prepared), lines)

    def transform_table(self, prepared: Table) -> Table:
        """Align a table. A number or interval that has no line is missing."""
        lines = select_features(prepared, ((line.name, MEASURED) for line in self.features))
        owners = lines.schema.column_features
        log, factors, offsets = (
            collect_field(self.features, field)[owners] for field in ("log", "factor", "offset")
        )
        aligned = np.where(log, _take_logarithm(lines.values), lines.values) * factors + offsets
        schema = prepared.schema
        is_category = (schema.kinds == CATEGORICAL)[schema.column_features]
        values = np.where(is_category, prepared.values, np.nan).astype(float)
        positions = {column: position for position, column in enumerate(schema.columns)}
        values[:, [positions[column] for column in lines.schema.columns]] = aligned
        return prepared.with_values(values)

    def describe_assumptions(self) -> list[str]:
        """Describe what was done and what it assumes, for the reader of the calls."""
        if self.method == "cohort":
            notes = [
                f"Each feature was aligned to the training data over a cohort of "
                f"{self.n_samples:,} samples. "
                "This assumes a similar case mix: a cohort of low-risk patients "
                "alone would still have many called high risk. Each score depends on that cohort."
            ]
        else:
            notes = [
                f"Each feature was aligned to the training data on {self.n_samples:,} labeled "
                "reference samples. Their own calls are not independent of their labels."
            ]
        if logged := sum(line.log for line in self.features):
            notes.append(f"{logged:,} feature(s) looked unlogged, so their logarithm was aligned.")
        return notes


def _check_not_inverted(values: pd.DataFrame, training: Training, codes: np.ndarray | None) -> None:
    """Refuse values that fall with expression, which a positive factor would leave reversed."""
    rows = [row for row in training.feature_distributions if row.name in values and row.sd > 0]
    rows = [row for row in rows if values[row.name].std() > 0]
    if len(rows) < 2:
        return
    values, evidence = values[[row.name for row in rows]], None
    means = collect_field(rows, "mean")
    if len(rows) >= _MIN_FEATURES_FOR_MEANS and np.ptp(means) > 0:
        correlation = values.mean().corr(pd.Series(means, values.columns))
        if correlation < -max(0.5, 3 / np.sqrt(len(rows))):
            evidence = "the genes that are high in training are low here"
    if codes is not None and len(set(codes)) > 1:
        # Each reference's agreement with its own class's training profile, against the others'.
        class_means = collect_field(rows, "class_means").T
        profiles = (class_means - class_means[codes].mean(axis=0)) / collect_field(rows, "sd")
        z_scores = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
        agreement = np.sum(z_scores * profiles[codes], axis=1)
        if agreement.mean() < -2 * agreement.std(ddof=1) / np.sqrt(len(codes)):
            evidence = "the reference samples' classes differ in the opposite direction"
    if evidence is not None:
        raise InputError(
            f"The values look inverted: {evidence}. Ct values fall as expression rises; declare "
            "them with --scale ct (in Python, scale='ct'). Otherwise check the reference labels, "
            "and the sign of any log ratios."
        )


def _take_logarithm(values: np.ndarray) -> np.ndarray:
    return np.log2(1 + np.maximum(values, 0), dtype=float)


def _compute_target_moments(
    training: Training, observed: np.ndarray, codes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Compute each feature's training mean and SD, in the case mix that ``codes`` has."""
    features = training.feature_distributions
    if codes is None or not features:
        return collect_field(features, "mean"), collect_field(features, "sd")
    counts = observed.T @ np.eye(len(training.class_sizes))[codes]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    class_means, class_sds = (
        collect_field(features, "class_means"),
        collect_field(features, "class_sds"),
    )
    means = (shares * class_means).sum(axis=1)
    variances = shares * (class_sds**2 + (class_means - means[:, None]) ** 2)
    return means, np.sqrt(variances.sum(axis=1))


def _describe_too_few_samples(count: int, is_cohort: bool) -> str:
    if is_cohort:
        return (
            f"Aligning a cohort needs at least {MIN_COHORT_SIZE} samples; there are {count}. "
            "To score fewer, align once on labeled reference samples (--reference)."
        )
    return (
        f"Aligning needs at least {MIN_REFERENCE_COUNT} reference samples that are labeled with "
        f"a class of the signature; there are {count}."
    )
