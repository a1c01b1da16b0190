"""The inputs that every part of a study shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._base.folds import Split, make_splits
from .._cohorts import StudyCohort
from .._methods import METHODS, Problem
from .._methods.procedure import build_procedure
from .._settings.study import StudySettings
from .._table import CATEGORICAL, Schema, Table
from ..model_selection import Evaluation, cross_evaluate

# A sampler refits the classifier for every candidate.
_SAMPLER_PERMUTATION_COUNT = 39


@dataclass(frozen=True, eq=False)
class StudyContext:
    """Cohort and settings, with what follows from them.

    With ``leaves_cohorts_out``, the strata are cohorts that are already standardized, and each
    is one outer fold.
    """

    cohort: StudyCohort
    settings: StudySettings
    leaves_cohorts_out: bool = False

    @cached_property
    def problem_summary(self) -> Problem:
        """Properties of the cohort that decide how procedures are built."""
        cohort, labels = self.cohort, self.cohort.stratum_labels
        columns, probe_genes = cohort.selectable_features, cohort.probe_genes
        is_centered = labels is not None and not self.leaves_cohorts_out
        protected = cohort.required_features
        if probe_genes is not None:
            protected = probe_genes.index[probe_genes.isin(protected)].tolist()
        return Problem(
            cohort.target.task,
            cohort.n_features,
            cohort.scale.scale,
            columns,
            cohort.required_features,
            [*(columns if cohort.genes and columns else ()), *protected],
            None if probe_genes is None else probe_genes[columns],
            str(labels.name) if labels is not None and is_centered else None,
        )

    @cached_property
    def table(self) -> Table:
        """Input of the procedure for all samples: the features, and any stratum column."""
        table, name = self.cohort.table, self.problem_summary.stratum_column
        if name is None:
            return table
        codes, levels = pd.factorize(self.cohort.stratum_labels, sort=True)
        schema = table.schema
        extended = Schema(
            np.append(schema.kinds, CATEGORICAL).astype(schema.kinds.dtype),
            np.append(schema.first, schema.n_columns),
            np.append(schema.second, schema.n_columns),
            np.append(schema.names, name),
            schema.levels | {len(schema): np.asarray(levels, dtype=object)},
        )
        values = np.column_stack([table.values, codes.astype(table.values.dtype)])
        return table.with_values(values, extended)

    @cached_property
    def X(self) -> Table:
        """Input of the procedure for the training samples."""
        return self.table.take(self.cohort.is_trained)

    @cached_property
    def covariates(self) -> pd.DataFrame | None:
        """Covariates of the training samples."""
        covariates = self.cohort.covariates
        return None if covariates is None else covariates[self.cohort.is_trained]

    @cached_property
    def outer_splits(self) -> list[Split]:
        """Outer folds."""
        cohort = self.cohort
        if self.leaves_cohorts_out:
            strata = cohort.design.stratum_codes
            return [
                (np.flatnonzero(strata != code), np.flatnonzero(strata == code))
                for code in pd.unique(strata)
            ]
        repeats, seed = self.settings.repeats, self.settings.seed
        return make_splits(None, cohort.target, cohort.design, n_repeats=repeats, random_state=seed)

    @cached_property
    def unfitted_procedure(self) -> Pipeline:
        """Unfitted procedure of the study's own method."""
        return build_procedure(METHODS[self.settings.method], self.settings, self.problem_summary)

    @property
    def run_options(self) -> dict[str, Any]:
        """Arguments that every loop over folds or controls takes."""
        return {"n_jobs": self.settings.n_jobs, "random_state": self.settings.seed}

    def get_control_count(self, option: str) -> int:
        """Return the number of ``permutations`` or ``random_signatures``, or its default."""
        if (count := getattr(self.settings, option)) is not None:
            return count
        default = METHODS[self.settings.method].permutation_count
        return min(default, _SAMPLER_PERMUTATION_COUNT) if self.settings.sampler else default

    def evaluate_procedure(
        self, procedure: Pipeline, splits: list[Split] | None = None
    ) -> Evaluation:
        """Cross-validate a procedure on ``splits``, by default the outer folds."""
        return cross_evaluate(
            procedure,
            self.X,
            self.cohort.target,
            cv=splits or self.outer_splits,
            groups=self.cohort.design,
            n_jobs=self.settings.n_jobs,
        )
