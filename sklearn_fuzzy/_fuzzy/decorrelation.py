"""Gaussian prototypes whose geometric adequacy is a shrunk linear discriminant."""

from typing import Any

import numpy as np

from .._table import Table
from .._table.labels import Labels
from .connectives import GEOMETRIC, TRIPLE_PI, compute_adequacy_scores
from .discriminant import (
    choose_correlation_shrinkage,
    compute_effects,
    encode_classes,
)
from .memberships import FREQUENCY, GAUSSIAN, MIN_SD
from .residuals import solve_shrunk
from .summary import Prototypes

_TOLERANCE = 1e-11


def add_class_offsets(
    scores: np.ndarray, count: np.ndarray, offsets: np.ndarray, connective: int
) -> np.ndarray:
    """Multiply the adequacies behind the result of `compute_adequacy_scores` by exp(offsets).

    A sample without any value keeps equal adequacies.
    """
    if not offsets.any():
        return scores
    shifts = offsets[..., None] * (count[..., :1, :] > 0)
    if connective != TRIPLE_PI:
        return scores + shifts
    with np.errstate(divide="ignore"):  # These scores are logits of the adequacy.
        return shifts - np.logaddexp(-scores, np.log(-np.expm1(shifts)))


class Decorrelation:
    """Within-class correlations of the Gaussian features of ``table``.

    With ``shrinkage=None`` the shrinkage of the correlation matrix is estimated.
    """

    def __init__(
        self, table: Table, labels: Labels, prototypes: Prototypes, shrinkage: float | None
    ) -> None:
        self._prototypes, self._shrinkage = prototypes, shrinkage
        varies = ~np.isnan(prototypes.spans)
        self._is_counted = varies | (prototypes.forms == FREQUENCY)
        self._features = features = np.flatnonzero(varies & (prototypes.forms == GAUSSIAN))
        values = table.copy_columns(table.schema.first[features]) / prototypes.spans[features]
        self._response = encode_classes(labels)
        self._effects = compute_effects(np.ascontiguousarray(values.T), self._response)
        variances = np.square(prototypes.extents[:, features]).mean(axis=0)
        self._sds = np.maximum(np.sqrt(variances), MIN_SD)
        self._origins = prototypes.centers[:, features].mean(axis=0)
        self._means = (prototypes.centers[:, features] - self._origins) / self._sds

    def move_prototypes(self, weights: np.ndarray, sizes: Any) -> tuple[Prototypes, np.ndarray]:
        """Decorrelate the first ``size`` features, for each of ``sizes``.

        Returns the prototypes, stacked size by size, and the offsets of the log adequacies, of
        shape (n_sizes, n_classes). ``weights`` covers the features of the largest size.
        """
        prototypes, features, means = self._prototypes, self._features, self._means
        moved = np.zeros((len(sizes), *means.shape))
        for index, count in enumerate(features.searchsorted(sizes).tolist()):
            moved[index, :, :count] = self._solve_discriminant(count)
        centers, extents, frequencies = (
            np.concatenate([part] * len(sizes))
            for part in (prototypes.centers, prototypes.extents, prototypes.frequencies)
        )
        centers[:, features] = self._origins + np.concatenate(moved) * self._sds
        extents[:, features] = self._sds
        counted = np.zeros(len(self._is_counted))
        counted[: len(weights)] = weights * self._is_counted[: len(weights)]
        total_weights = np.maximum(counted.cumsum()[np.subtract(sizes, 1), None], 1e-300)
        # A Gaussian subtracts moved**2 / 2 where the discriminant subtracts moved * means / 2.
        offsets = (moved * (moved - means)) @ counted[features] / (2 * total_weights)
        offsets -= offsets.max(axis=1, keepdims=True)
        offsets *= len(means) > 2  # Two classes are symmetric, so theirs are rounding error.
        return prototypes._replace(
            centers=centers, extents=extents, frequencies=frequencies
        ), offsets

    def score_sizes(
        self, table: Table, sizes: np.ndarray, exigencies: Any, weights: np.ndarray
    ) -> np.ndarray:
        """Compute `compute_adequacy_scores` with each size's own prototypes and offsets."""
        stacked, offsets = self.move_prototypes(weights, sizes)
        scores, count = compute_adequacy_scores(
            table, stacked, GEOMETRIC, exigencies, weights, sizes
        )
        own = np.arange(len(sizes))
        scores = scores.reshape(*scores.shape[:2], *offsets.shape, -1)[own, :, own]
        return add_class_offsets(scores, count, offsets[:, None], GEOMETRIC)

    def _solve_discriminant(self, count: int) -> np.ndarray:
        """Compute the new centers of the first ``count`` features, in SDs from their origins."""
        effects, means = self._effects, self._means[:, :count].copy()
        if not (separation := np.vdot(means, means)):
            return means
        shrinkage = self._shrinkage or choose_correlation_shrinkage(
            effects.means, self._response.variances, count
        )
        moved = solve_shrunk(effects.residuals[:count], means, shrinkage, _TOLERANCE)
        # The class means keep their distance on the score, and so does the equivocal zone.
        return moved * (separation / np.vdot(moved, means))
