"""Record of the training data: a few statistics of each feature, and no sample's profile."""

from collections.abc import Collection
from typing import Self

import numpy as np
import pandas as pd
from msgspec.structs import replace

from .._base.records import (
    Count,
    NonNegative,
    Positive,
    Record,
    check_distinct,
    check_lengths,
    collect_field,
)
from .._table import CATEGORICAL, NUMERIC, Table

CONTROL_COUNT = 100
MIN_CONTROL_COUNT = 20
# Limits the influence of one gene on a sample's level or position.
MAX_Z_SCORE = 3.0


class Distribution(Record, frozen=True):
    """Distribution of one feature, overall and by class."""

    name: str
    mean: float
    sd: NonNegative
    low: float
    high: float
    class_means: list[float]
    class_sds: list[NonNegative]


class Training(Record, frozen=True):
    """Summary of the training data, for the scale check and for alignment.

    Attributes
    ----------
    class_sizes : list of int
        Samples of each class, or of each risk group.
    features, controls : list of Distribution
        Numbers and intervals of the model; genes that do not follow the outcome.
    control_level_sd, panel_level_sd : float or None
        SD over the training samples of `compute_control_levels` and `compute_panel_levels`.
    axis_spreads : (float, float) or None
        For each of two classes, the mean distance by `project_on_class_axis` of the training
        samples that lie beyond its mean, on the side away from the other class.
    """

    class_sizes: list[Count]
    features: list[Distribution]
    controls: list[Distribution] = []  # noqa: RUF012 (msgspec copies empty defaults)
    control_level_sd: Positive | None = None
    panel_level_sd: Positive | None = None
    axis_spreads: tuple[NonNegative, NonNegative] | None = None

    def __post_init__(self) -> None:
        check_distinct("features", (row.name for row in self.feature_distributions))
        for row in self.feature_distributions:
            check_lengths(len(self.class_sizes), "class", (row.class_means, row.class_sds))

    @classmethod
    def from_table(cls, table: Table, codes: np.ndarray, controls: Collection[str]) -> Self:
        """Summarize the numbers and intervals that were ever observed."""
        values = get_measurements(table).dropna(axis=1, how="all")
        classes = range(codes.max() + 1)
        means, sds, by_class = values.mean(), values.std(ddof=0), values.groupby(codes)
        rows = list(
            map(
                Distribution,
                values.columns,
                means,
                sds,
                values.min(),
                values.max(),
                by_class.mean().reindex(classes).fillna(means).T.to_numpy().tolist(),
                by_class.std(ddof=0).reindex(classes).fillna(sds).T.to_numpy().tolist(),
            )
        )
        draft = cls(
            np.bincount(codes).tolist(),
            [row for row in rows if row.name not in controls],
            [row for row in rows if row.name in controls],
        )
        if not draft.features:
            return draft
        panel, axis_spreads = draft.select_values(table, draft.features), None
        if len(classes) == 2:
            sides = list_outer_distances(draft.project_on_class_axis(panel))
            axis_spreads = tuple(float(side.sum() / max(len(side), 1)) for side in sides)
        control_levels = draft.compute_control_levels(draft.select_values(table, draft.controls))
        # The weights were fitted to these samples, so the SD is at least that of independent genes.
        panel_sd = _compute_level_sd(draft.compute_panel_levels(panel))
        min_sd = float(np.linalg.norm(draft._compute_level_weights()))
        return replace(
            draft,
            control_level_sd=_compute_level_sd(control_levels),
            panel_level_sd=panel_sd and max(panel_sd, min_sd),
            axis_spreads=axis_spreads,
        )

    @property
    def feature_distributions(self) -> list[Distribution]:
        """Features, followed by the controls."""
        return self.features + self.controls

    @staticmethod
    def select_values(table: Table, rows: list[Distribution]) -> np.ndarray:
        """Select the values that ``rows`` summarize, as samples x rows."""
        indices = {name: index for index, name in enumerate(table.schema.names)}
        return table.compute_midpoints()[:, [indices[row.name] for row in rows]].astype(float)

    def compute_control_levels(self, values: np.ndarray) -> np.ndarray:
        """Compute each sample's mean z-score over the controls; NaN if it has too few."""
        z_scores = compute_z_scores(values, self.controls).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        counts = np.sum(~np.isnan(z_scores), axis=1)
        return np.nansum(z_scores, axis=1) / np.where(counts >= MIN_CONTROL_COUNT, counts, np.nan)

    def compute_panel_levels(self, values: np.ndarray) -> np.ndarray:
        """Estimate each sample's common shift in z-scores, by regression beside the class axes.

        The result is NaN if the features cannot separate such a shift from a change of class.
        """
        z_scores = compute_z_scores(values, self.features).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        return np.nan_to_num(z_scores) @ self._compute_level_weights()

    def _compute_level_weights(self) -> np.ndarray:
        """Compute weights that sum to 1 and are orthogonal to the class axes."""
        class_z_scores = self.compute_class_z_scores()
        axes = (class_z_scores[1:] - class_z_scores[0]).T
        shift = (collect_field(self.features, "sd") > 0).astype(float)
        weights = shift - axes @ np.linalg.lstsq(axes, shift)[0]
        # Below 1, the estimate would be noisier than a single feature.
        return weights / (weights @ shift if weights @ shift >= 1 else np.nan)

    def compute_class_z_scores(self) -> np.ndarray:
        """Compute the class means in z-scores, as classes x features; 0 for a constant."""
        class_means = collect_field(self.features, "class_means").T
        return np.nan_to_num(compute_z_scores(class_means, self.features))

    def project_on_class_axis(self, values: np.ndarray) -> np.ndarray:
        """Locate samples on the line from the first class's mean (0) to the second's (1)."""
        start, end = self.compute_class_z_scores()
        z_scores = compute_z_scores(values, self.features).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        axis = end - start
        return (np.nan_to_num(z_scores) - start) @ axis / (axis @ axis or 1)


def _compute_level_sd(levels: np.ndarray) -> float | None:
    observed = levels[~np.isnan(levels)]
    return (float(observed.std()) or None) if len(observed) else None


def list_outer_distances(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List how far ``positions`` on the class axis lie below 0, and how far above 1."""
    return -positions[positions < 0], positions[positions > 1] - 1


def compute_z_scores(values: np.ndarray, rows: list[Distribution]) -> np.ndarray:
    """Standardize by the training mean and SD; NaN for a feature that was constant."""
    sds = collect_field(rows, "sd")
    return (values - collect_field(rows, "mean")) / np.where(sds > 0, sds, np.nan)


def get_measurements(table: Table) -> pd.DataFrame:
    """Return the numbers of a table, and the midpoints of its intervals."""
    is_measured = table.schema.kinds != CATEGORICAL
    values = table.compute_midpoints()[:, is_measured]
    return pd.DataFrame(values, columns=table.schema.names[is_measured], dtype=float)


def choose_controls(table: Table, codes: np.ndarray, excluded: Collection[str]) -> list[str]:
    """Choose complete, varying genes that do not follow the classes; none in a narrow table."""
    schema = table.schema
    genes = np.flatnonzero((schema.kinds == NUMERIC) & ~pd.Index(schema.names).isin(excluded))
    genes = genes[:: max(len(genes) // (10 * CONTROL_COUNT), 1)]
    values = pd.DataFrame(
        table.copy_columns(schema.first[genes]), columns=schema.names[genes], dtype=float
    )
    quartiles = np.quantile(values, [0.1, 0.5, 0.9], axis=0)  # NaN for an incomplete gene.
    values = values.loc[:, (np.diff(quartiles, axis=0) > 0).all(axis=0)]
    if values.shape[1] < 2 * MIN_CONTROL_COUNT:
        return []
    class_means = values.groupby(codes).mean()
    effects = (class_means.max() - class_means.min()) / values.std()
    unrelated = effects.index[effects <= effects.median()]
    return unrelated[:: max(len(unrelated) // CONTROL_COUNT, 1)][:CONTROL_COUNT].tolist()
