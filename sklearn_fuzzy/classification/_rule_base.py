"""Base classes of the rule-based estimators: input encoding and descriptions of premises."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from .._fuzzy.moments import MIN_SPAN
from .._fuzzy.rules import RuleInputs
from .._parameters import check_number, check_option
from .._table import Table, TableMixin, read_table
from .._table.labels import read_labels

ClassWeight = str | Mapping[Any, float] | None

NO_LEVEL = -1
# Two equally frequent levels then have, together, the variance of one standardized number.
_LEVEL_SCALE = 0.5**0.5
_LINGUISTIC_TERMS = np.array(["very low", "low", "medium", "high", "very high"])
_TERM_BOUNDARIES = [-1.25, -0.25, 0.25, 1.25]


class RuleEstimator(TableMixin, BaseEstimator):
    """Base class that encodes each number, bound and level as one standardized input."""

    centers_: np.ndarray

    def _fit_inputs(self, table: Table, weights: np.ndarray, usable: np.ndarray) -> None:
        """Choose the inputs among the ``usable`` columns, and their scaling."""
        counts = np.ones(table.shape[1], dtype=np.intp)
        is_category = np.zeros(table.shape[1], dtype=bool)
        for feature, known in table.schema.levels.items():
            column = table.schema.first[feature]
            counts[column], is_category[column] = len(known), True
        counts[~usable] = 0
        columns = np.repeat(np.arange(len(counts)), counts)
        positions = np.arange(len(columns)) - (np.cumsum(counts) - counts)[columns]
        levels = np.where(is_category[columns], positions, NO_LEVEL)
        raw = _expand_levels(table, columns, levels)
        low, high = np.fmin.reduce(raw, axis=0), np.fmax.reduce(raw, axis=0)
        varies = high - low > MIN_SPAN
        low, high = low[varies], high[varies]
        # Within [0, 1], squares neither overflow nor vanish.
        unit = (raw[:, varies] - low) / (high - low)
        observed = ~np.isnan(unit)
        unit[~observed] = 0
        total = weights @ observed
        mean = weights @ unit / total
        spread = np.sqrt(weights @ ((unit - mean) * observed) ** 2 / total)
        self.input_columns_, self.input_levels_ = columns[varies], levels[varies]
        self.input_range_ = np.array([low, high])
        self.input_mean_ = low + mean * (high - low)
        is_number = self.input_levels_ == NO_LEVEL
        self.input_scale_ = np.where(is_number, spread * (high - low), _LEVEL_SCALE)

    def _standardize_inputs(self, table: Table) -> RuleInputs:
        raw = _expand_levels(table, self.input_columns_, self.input_levels_)
        values = (np.clip(raw, *self._get_clip_range()) - self.input_mean_) / self.input_scale_
        observed = ~np.isnan(values)
        values[~observed] = 0
        return RuleInputs(values, observed)

    def _get_clip_range(self) -> np.ndarray:
        """Return the range that new inputs are clipped to, of shape (2, n_inputs)."""
        return self.input_range_

    def _get_input_names(self) -> np.ndarray:
        names = self.schema_.columns[self.input_columns_]
        for index, level in self._get_input_levels().items():
            names[index] = f"[{names[index]} is {level}]"
        return names

    def _get_input_levels(self) -> dict[int, Any]:
        """Map the index of each categorical input to its level."""
        features = self.schema_.column_features[self.input_columns_]
        return {
            index: self.schema_.levels[features[index]][self.input_levels_[index]]
            for index in np.flatnonzero(self.input_levels_ != NO_LEVEL).tolist()
        }

    def _describe_premises(self, max_terms: int | None, sharpness: np.ndarray) -> list[str]:
        """Describe each premise, starting with the features furthest from their mean."""
        check_number("max_terms", max_terms, low=1, integer=True, optional=True)
        names = self.schema_.names[self.schema_.column_features[self.input_columns_]]
        categories, is_level = self._get_input_levels(), self.input_levels_ != NO_LEVEL
        texts = []
        for center, weight in zip(self.centers_, sharpness, strict=True):
            words = _LINGUISTIC_TERMS[np.digitize(center, _TERM_BOUNDARIES)]
            # A category is named by the level that the rule favors most.
            salience = np.where(is_level, center, np.abs(center)) * weight
            terms: dict[str, str] = {}
            for index in np.argsort(-salience, kind="stable").tolist():
                terms.setdefault(names[index], categories.get(index, words[index]))
            shown = [f"{name} is {word}" for name, word in terms.items()][:max_terms]
            if len(shown) < len(terms):
                shown.append(f"{len(terms) - len(shown)} more")
            texts.append("IF " + (" AND ".join(shown) or "anything"))
        return texts


class RuleClassifier(ClassifierMixin, RuleEstimator):
    """Base class of rule classifiers, which implement ``_compute_probabilities``."""

    class_weight: ClassWeight

    def _compute_probabilities(self, inputs: RuleInputs) -> np.ndarray:
        raise NotImplementedError

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[RuleInputs, np.ndarray, np.ndarray]:
        """Return the inputs, one-hot targets and weights of the distinct training samples."""
        table = read_table(self, X, reset=True)
        labels = read_labels(X, y, sample_weight)
        self.classes_ = labels.classes
        table, codes, weights = merge_duplicate_samples(table, labels.codes, labels.weights)
        targets = np.eye(len(self.classes_))[codes]
        weights = weights * self._compute_class_weights(weights @ targets)[codes]
        in_every_class = (targets.T @ ~np.isnan(table.values)).all(axis=0)
        self._fit_inputs(table, weights, in_every_class)
        return self._standardize_inputs(table), targets, weights

    def _compute_class_weights(self, sizes: np.ndarray) -> np.ndarray:
        if not isinstance(self.class_weight, Mapping):
            check_option("class_weight", self.class_weight, ["balanced", None])
            return sizes.mean() / sizes if self.class_weight else np.ones(len(sizes))
        classes = self.classes_.tolist()
        for label, factor in self.class_weight.items():
            check_option("A key of class_weight", label, classes)
            check_number(f"class_weight[{label!r}]", factor, low=0, exclusive=True)
        return np.array([self.class_weight.get(label, 1.0) for label in classes])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute scores of shape (n_samples, n_classes), equal if all values are missing."""
        table = read_table(self, X, reset=False)
        inputs = self._standardize_inputs(table)
        probabilities = np.ascontiguousarray(self._compute_probabilities(inputs))
        probabilities[~inputs.observed.any(axis=1)] = 1 / len(self.classes_)
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class with the highest score."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def merge_duplicate_samples(
    table: Table, y: np.ndarray, weights: np.ndarray
) -> tuple[Table, np.ndarray, np.ndarray]:
    """Merge equal samples into one with their summed weight, and drop those of weight 0."""
    kept = np.flatnonzero(weights)
    rows = np.ascontiguousarray(np.column_stack([table.values, y])[kept])
    as_bytes = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    merged, kept = np.bincount(inverse, weights[kept])[order], kept[first[order]]
    # Weights such as 1 / n are proportions, not counts.
    return table.take(kept), y[kept], merged / min(merged.mean(), 1)


def _expand_levels(table: Table, columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Copy numbers and one-hot encode levels; a category with no known level is missing."""
    raw = np.ascontiguousarray(table.values[:, columns], dtype=np.float64)
    is_level = levels != NO_LEVEL
    if is_level.any():
        indicators = raw[:, is_level] == levels[is_level]
        _, starts, category = np.unique(columns[is_level], return_index=True, return_inverse=True)
        known = np.logical_or.reduceat(indicators, starts, axis=1)[:, category]
        raw[:, is_level] = np.where(known, indicators, np.nan)
    return raw
