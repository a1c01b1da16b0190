"""Validation of class labels and sample weights against the rows of ``X``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..exceptions import InputError


@dataclass(frozen=True)
class Labels:
    """Index in ``classes`` and weight of each sample.

    A class whose weights are all 0 is not among ``classes``, and its samples have code -1.
    """

    classes: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> "Labels":
        """Select samples by index or mask, and drop the classes that no longer occur."""
        return _drop_absent_classes(self.classes, self.codes[rows], self.weights[rows])

    @property
    def values(self) -> np.ndarray:
        """Class label of each sample."""
        return self.classes[self.codes]

    @property
    def class_sizes(self) -> np.ndarray:
        """Summed sample weight of each class."""
        return np.bincount(self.codes + 1, self.weights, len(self.classes) + 1)[1:]


def read_labels(X: Any, y: Any, sample_weight: Any = None) -> Labels:
    """Encode two or more classes. Samples are matched to ``X`` by position."""
    if isinstance(y, Labels) and sample_weight is None:
        return y
    classes, codes = encode_labels(X, y)
    return _drop_absent_classes(classes, codes, read_weights(X, sample_weight))


def encode_labels(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted unique labels, even a single one, and the code of each sample."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if getattr(getattr(y, "dtype", None), "names", None):
        raise InputError(
            "y is a survival target, but this estimator needs class labels. Use SurvivalLAMDA "
            "or SurvivalSignatureCV."
        )
    check_same_samples(X, y, "y")
    labels = np.asarray(y.to_numpy() if isinstance(y, pd.Series) else y)
    if isinstance(y, list | tuple) and labels.dtype.kind == "U":
        labels = np.array(y, dtype=object)  # NumPy would convert NaN to the string "nan".
    # scikit-learn's check takes as long as a small fit, so it runs only where it can fail.
    if labels.dtype.kind not in "biuUO" or labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != (n_samples := _count_rows(X)):
        raise InputError(
            f"X and y have inconsistent numbers of samples: {n_samples} and {len(labels)}."
        )
    codes, unique_labels = pd.factorize(labels)
    if (codes < 0).any():
        raise InputError(f"y contains NaN: the label of row {np.argmax(codes < 0)} is missing.")
    if (
        unique_labels.dtype == object
        and len({isinstance(label, str) for label in unique_labels}) > 1
    ):
        raise InputError(f"y mixes text and numbers: {list(unique_labels[:6])}.")
    if unique_labels.dtype == object:
        unique_labels = pd.Index(unique_labels).infer_objects().to_numpy()
    _check_discrete(unique_labels, len(labels))
    classes, order = np.unique(unique_labels, return_inverse=True)
    return classes, order[codes]


def _check_discrete(unique_labels: np.ndarray, n_samples: int) -> None:
    repeats = min(2, n_samples // max(len(unique_labels), 1))
    # Text, booleans and integers that repeat are classes; the check costs as much as a fit.
    if repeats < 2 or not (unique_labels.dtype.kind in "biuU" or isinstance(unique_labels[0], str)):
        if unique_labels.dtype.kind == "f" and (unique_labels != unique_labels.round()).any():
            raise InputError("Unknown label type: y is continuous, but class labels are needed.")
        check_classification_targets(np.repeat(unique_labels, repeats))


def read_weights(X: Any, sample_weight: Any, *, may_be_zero: bool = False) -> np.ndarray:
    """Validate one finite, non-negative weight for each sample; the default is 1."""
    n_samples = _count_rows(X)
    if sample_weight is None:
        return np.ones(n_samples)
    check_same_samples(X, sample_weight, "sample_weight")
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise InputError(f"sample_weight has shape {weights.shape}; expected ({n_samples},).")
    invalid = ~np.isfinite(weights) | (weights < 0)
    if invalid.any():
        row = np.argmax(invalid)
        raise InputError(
            f"sample_weight must be finite and not negative; row {row} has {weights[row]}."
        )
    if not (may_be_zero or weights.any()):
        raise InputError("sample_weight is zero for every sample.")
    return weights


def check_same_samples(X: Any, column: Any, name: str) -> None:
    """Raise InputError if the index of ``column`` shows a different sample order than ``X``."""
    rows, other = getattr(X, "index", None), getattr(column, "index", None)
    if not (isinstance(rows, pd.Index) and isinstance(other, pd.Index)):
        return
    default = pd.RangeIndex(len(rows))
    if len(rows) != len(other) or rows.equals(other) or default.equals(rows):
        return
    shared = other.isin(rows)
    # Row numbers left by subsetting overlap by chance; names do not.
    conflict = shared.all() if other.dtype.kind in "iu" else shared.any()
    if conflict and not default.equals(other):
        raise InputError(
            f"X and {name} list their samples in a different order, and are matched by "
            f"position. Align them first, with {name}.loc[X.index]."
        )


def get_positive_index(classes: np.ndarray, pos_label: Any) -> int:
    """Return the index of ``pos_label`` in ``classes``, or 1 if it is None."""
    if pos_label is None:
        return 1
    known = classes.tolist()
    if pos_label not in known:
        raise InputError(f"pos_label={pos_label!r} is not one of the classes {known}.")
    return known.index(pos_label)


def _count_rows(X: Any) -> int:
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def _drop_absent_classes(classes: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Labels:
    present = np.bincount(codes + 1, weights, len(classes) + 1)[1:] > 0
    if present.sum() < 2:
        raise InputError(
            f"The training samples hold only one class, {classes[present].tolist()}; "
            "two or more are needed."
        )
    if not present.all():
        codes = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[codes]
    return Labels(classes[present], codes, weights)
