"""Scored samples of a cohort, and the choice of those that can validate a signature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from .._cohorts import UNKNOWN_LABEL, Outcome
from .._names import Note


@dataclass(frozen=True, eq=False)
class ScoredSamples:
    """Predictions of one signature beside the outcomes, without the expression table.

    Attributes
    ----------
    calls : DataFrame
        Table of `Signature.predict`.
    scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        Scores of the positive class or of risk, or of each of more than two classes.
    codes : ndarray of shape (n_samples,)
        Code of each call: 1 for positive or high risk, or the index of the class; -1 for no call.
    call_names : tuple of str
        Name of each code.
    probabilities : ndarray of the shape of ``scores``, or None
        Calibrated probabilities, if the signature has them.
    outcome : Outcome
    clinical : DataFrame
    patients : ndarray of shape (n_samples,)
        Code of each sample's patient.
    """

    calls: pd.DataFrame
    scores: np.ndarray
    codes: np.ndarray
    call_names: tuple[str, ...]
    probabilities: np.ndarray | None
    outcome: Outcome
    clinical: pd.DataFrame
    patients: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, mask: np.ndarray) -> Self:
        """Select samples by a Boolean mask."""
        return type(self)(
            self.calls[mask],
            self.scores[mask],
            self.codes[mask],
            self.call_names,
            None if self.probabilities is None else self.probabilities[mask],
            self.outcome.take(mask),
            self.clinical[mask],
            self.patients[mask],
        )

    @property
    def has_class(self) -> np.ndarray:
        """Mask of the samples that belong to a class of the target."""
        return (self.outcome.codes >= 0) & (self.outcome.task != "survival")

    @property
    def has_follow_up(self) -> np.ndarray:
        """Mask of the samples whose time and event are known."""
        if (follow_up := self.outcome.follow_up) is None:
            return np.zeros(len(self), dtype=bool)
        return follow_up.notna().all(axis=1).to_numpy()

    def find_first_samples(self, mask: np.ndarray, *, by_class: bool = False) -> np.ndarray:
        """Mark each patient's first sample in ``mask``; with ``by_class``, in each class."""
        classes = np.where(self.has_class & by_class, self.outcome.codes, -1)
        is_first = np.zeros(len(self), dtype=bool)
        is_first[mask] = ~pd.MultiIndex.from_arrays([self.patients, classes])[mask].duplicated()
        return is_first


@dataclass(frozen=True, eq=False)
class ScoredCohort:
    """One signature's predictions for one cohort, with all that a validation needs.

    Attributes
    ----------
    samples : ScoredSamples
    task : {"binary", "multiclass", "survival", "linear"}
        Kind of the signature; "linear" is a table of weights.
    horizon : float or None
        Time of the time-dependent estimates, in the cohort's unit.
    ineligible : dict of str to ndarray of shape (n_samples,)
        Masks of the samples that the cohort check left out, by reason.
    not_new : dict of str to ndarray of shape (n_samples,)
        Masks of the samples that were trained on, aligned on or counted elsewhere, by reason.
    overlap_checked : bool
        Whether a training patient who was measured again would have been found.
    features, missing : list of str
        Features of the signature, and those that the cohort lacks.
    notes : list of Note
    """

    samples: ScoredSamples
    task: str
    horizon: float | None
    ineligible: dict[str, np.ndarray]
    not_new: dict[str, np.ndarray]
    overlap_checked: bool
    features: list[str]
    missing: list[str]
    notes: list[Note]

    def exclude_samples(self, reason: str, mask: np.ndarray, notes: list[Note]) -> Self:
        """Return a copy in which the patients of the samples in ``mask`` are not new."""
        patients = self.samples.patients
        mask = np.isin(patients, patients[mask]) | self.not_new.get(reason, False)
        return replace(self, not_new=self.not_new | {reason: mask}, notes=[*self.notes, *notes])

    def find_exclusions(self) -> dict[str, np.ndarray]:
        """Find the samples to leave out. Each is in the mask of the first reason that applies."""
        samples, remaining = self.samples, np.ones(len(self.samples), dtype=bool)
        is_labeled = (samples.outcome.observed != UNKNOWN_LABEL).to_numpy()
        candidates = self.ineligible | self.not_new
        candidates |= {"no call": samples.codes < 0}
        candidates |= {"no known outcome": ~(is_labeled | samples.has_follow_up)}
        exclusions = {}
        for reason, mask in candidates.items():
            exclusions[reason], remaining = mask & remaining, remaining & ~mask
        # A patient keeps one sample of each class, as a tumor and its normal tissue need.
        is_first = samples.find_first_samples(remaining, by_class=True)
        return exclusions | {"further sample of a patient": remaining & ~is_first}

    def find_validated(self) -> np.ndarray:
        """Mark the samples that count in the estimates."""
        return ~np.any(list(self.find_exclusions().values()), axis=0)
