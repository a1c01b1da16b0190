"""Matched expression and clinical tables, with the record of the samples left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np
import pandas as pd

from .. import io
from .._names import Note
from .._settings.outcome import OutcomeOptions
from ._design import is_disabled

# A path, a DataFrame or an AnnData object; for clinical data also a list of those.
Source: TypeAlias = pd.DataFrame | str | PathLike[str] | Any


class Exclusion(msgspec.Struct, frozen=True):
    """One step in the flow of samples: how many were left out, why, and how many remained."""

    reason: str
    sample_count: int
    remaining_count: int
    samples: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class MatchedTables:
    """Expression and clinical tables with the same rows.

    Attributes
    ----------
    expression, clinical : DataFrame
        One row for each sample, indexed by sample name.
    patients : Series or None
        Patient of each sample, if the reader derived it, such as from barcodes.
    notes : sequence of Note
        What was left out or assumed so far.
    flow : sequence of Exclusion
        Samples of the expression table that were left out so far.
    """

    expression: pd.DataFrame
    clinical: pd.DataFrame
    patients: pd.Series | None = None
    notes: Sequence[Note] = ()
    flow: Sequence[Exclusion] = ()

    def add_notes(self, notes: Iterable[Note]) -> Self:
        """Return a copy with further notes."""
        return replace(self, notes=[*self.notes, *notes])

    def drop_samples(self, mask: np.ndarray, reason: str) -> Self:
        """Leave out the samples in ``mask``, and record that in the flow."""
        if not mask.any():
            return self
        return replace(
            self,
            expression=self.expression[~mask],
            clinical=self.clinical[~mask],
            patients=None if self.patients is None else self.patients[~mask],
            flow=[*self.flow, make_exclusion(reason, self.expression.index[mask], np.sum(~mask))],
        )

    def move_to_clinical(self, names: Sequence[str]) -> Self:
        """Take these columns out of the features; the clinical table gains those that it lacks."""
        moved = list(io.match_names(names, self.expression.columns).values())
        if not moved:
            return self
        known = io.match_names(moved, self.clinical.columns)
        added = self.expression[[name for name in moved if name not in known]]
        return replace(
            self,
            expression=self.expression.drop(columns=moved),
            clinical=pd.concat([self.clinical, added], axis=1),
        )


def make_exclusion(reason: str, samples: Iterable[str], remaining_count: Any) -> Exclusion:
    """Build the step of the flow that leaves out ``samples``."""
    names = tuple(samples)
    return Exclusion(reason, len(names), int(remaining_count), names)


def get_design_columns(settings: OutcomeOptions) -> list[str]:
    """Return the patient, strata and covariate columns that ``settings`` names."""
    options = settings.patient, getattr(settings, "strata", None)
    return [*(name for name in options if name and not is_disabled(name)), *settings.covariates]


def read_tables(
    expression: Source, clinical: Source | None, settings: OutcomeOptions, **options: Any
) -> MatchedTables:
    """Read and match both tables. ``options`` are passed to `sklearn_fuzzy.io.read_cohort`."""
    cohort = io.read_cohort(
        expression,
        clinical,
        outcomes=settings.outcome_columns,
        columns=[*get_design_columns(settings), *getattr(settings, "exclude", ())],
        **settings.get_reader_arguments() | options,
    )
    flow, remaining_count = [], len(cohort.expression) + sum(map(len, cohort.exclusions.values()))
    for reason, samples in cohort.exclusions.items():
        remaining_count -= len(samples)
        flow.append(make_exclusion(f"Samples {reason}", samples, remaining_count))
    return MatchedTables(
        cohort.expression, cohort.clinical, cohort.patients, cohort.typed_notes, flow
    )
