"""Study design: the patient and the stratum of each sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .._table.labels import check_same_samples
from ..exceptions import InputError

# Indices of the training samples and of the test samples.
Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """Dependence structure of the samples, read by every split, permutation and CI.

    Attributes
    ----------
    patients : ndarray of shape (n_samples,)
        Non-negative integer code of each sample's patient.
    strata : ndarray of shape (n_samples,) or None
        Non-negative integer code of each sample's stratum, such as a batch or a cohort.
    has_patient_ids : bool
        False if no patients were given, so that ``patients`` only numbers the samples.
    """

    patients: np.ndarray
    strata: np.ndarray | None = None
    has_patient_ids: bool = True

    def __len__(self) -> int:
        return len(self.patients)

    @cached_property
    def n_patients(self) -> int:
        """Number of distinct patients."""
        return int(np.count_nonzero(np.bincount(self.patients)))

    @property
    def groups(self) -> np.ndarray | None:
        """Patient codes, or None if every patient has one sample."""
        return self.patients if self.n_patients < len(self) else None

    @property
    def stratum_codes(self) -> np.ndarray:
        """Stratum codes; all 0 in a design without strata."""
        return np.zeros(len(self), dtype=np.intp) if self.strata is None else self.strata

    def take(self, rows: Any) -> Self:
        """Select samples by index or mask."""
        strata = None if self.strata is None else self.strata[rows]
        return replace(self, patients=self.patients[rows], strata=strata)


def count_samples(X: Any) -> int:
    """Count the rows of any array-like or sparse matrix."""
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def read_design(X: Any, groups: Any = None, strata: Any = None) -> StudyDesign:
    """Validate ``groups`` and ``strata`` against the rows of ``X``.

    ``groups`` may be a `StudyDesign`, whose strata are kept unless ``strata`` is given.
    """
    if groups is None:
        design = StudyDesign(np.arange(count_samples(X)), has_patient_ids=False)
    elif not isinstance(groups, StudyDesign):
        design = StudyDesign(_encode_column(X, groups, "groups"))
    elif len(groups) != count_samples(X):
        raise InputError(f"X has {count_samples(X)} samples, but groups has {len(groups)}.")
    else:
        design = groups
    return design if strata is None else replace(design, strata=_encode_column(X, strata, "strata"))


def _encode_column(X: Any, column: Any, name: str) -> np.ndarray:
    check_same_samples(X, column, name)
    # Without the object dtype, NumPy would convert a NaN among strings to "nan".
    values = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if values.shape != (count_samples(X),):
        raise InputError(f"{name} must have one entry a sample; it has shape {values.shape}.")
    codes = pd.factorize(values, sort=True)[0]
    if (codes < 0).any():
        raise InputError(f"{name} is missing for row {np.argmax(codes < 0)}.")
    return codes
