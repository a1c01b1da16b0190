"""Classifier that is trained on resampled, balanced classes."""

from typing import Any, Self

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from .._table import Table, TableMixin, read_table
from .._table.labels import read_labels
from ..exceptions import InputError

_NEIGHBOR_COUNT = 5


class ResampledClassifier(TableMixin, ClassifierMixin, BaseEstimator):
    """Run one of imbalanced-learn's samplers, then fit ``estimator_``.

    As the classifier of a search it sees one training fold's selected features, so no copy of a
    sample reaches a test fold, inner or outer. The sampler works on arrays, which is far faster
    than on frames, and the features keep their types.
    """

    def __init__(self, classifier: Any, *, sampler: str, random_state: Any = None) -> None:
        self.classifier = classifier
        self.sampler = sampler
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Resample the training data, and fit the classifier."""
        table = read_table(self, X, reset=True)
        labels = read_labels(X, y).values
        if self.sampler == "smote":
            table, labels = self._add_smote_samples(table, labels)
        else:
            sampler = RandomOverSampler if self.sampler == "over" else RandomUnderSampler
            rows, labels = sampler(random_state=self.random_state).fit_resample(
                np.arange(len(table))[:, None], labels
            )
            table = table.take(rows[:, 0])
        self.estimator_ = clone(self.classifier).fit(table, labels)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each sample."""
        return self.estimator_.predict(read_table(self, X, reset=False))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute the scores, of shape (n_samples, n_classes)."""
        return self.estimator_.predict_proba(read_table(self, X, reset=False))

    def _add_smote_samples(self, table: Table, labels: np.ndarray) -> tuple[Table, np.ndarray]:
        """Add SMOTE's samples. SMOTE rejects NaN, so the minority mean is imputed for it."""
        if table.schema.levels:
            name = table.schema.names[next(iter(table.schema.levels))]
            raise InputError(f"SMOTE cannot interpolate the categories of {name!r}; use 'over'.")
        classes, sizes = np.unique(labels, return_counts=True)
        minority = np.ma.masked_invalid(table.values[labels == classes[sizes.argmin()]])
        means = minority.mean(axis=0).filled(np.nan)
        filled = np.where(np.isnan(table.values), np.nan_to_num(means), table.values)
        neighbor_count = min(_NEIGHBOR_COUNT, int(sizes.min()) - 1)
        sampler = SMOTE(k_neighbors=neighbor_count, random_state=self.random_state)
        values, labels = sampler.fit_resample(filled, labels)
        values[: len(table)] = table.values
        values[len(table) :, np.isnan(means)] = np.nan
        return Table(values, table.schema, named=table.named), labels
