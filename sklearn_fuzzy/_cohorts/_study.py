"""The checked cohort of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .. import io
from .._base.design import StudyDesign
from .._base.survival_metrics import check_horizon, choose_horizon
from .._base.targets import SurvivalTarget, Target, read_target
from .._names import Note, quote_names
from .._settings.study import StudySettings
from .._table import Table, as_table
from ..exceptions import InputError
from ._checks import CheckedSamples, load_samples
from ._design import build_design
from ._genes import select_genes
from ._list_origin import check_list_origins, summarize_features
from ._origin import Origin
from ._outcome import Outcome
from ._tables import Exclusion, Source, make_exclusion

MIN_CLASS_SIZE = 5


@dataclass(frozen=True, eq=False)
class StudyCohort:
    """Retained samples of a study; every table and array has one row for each.

    Attributes
    ----------
    table : Table
        Features, including those outside ``genes`` and ``candidates``.
    outcome : Outcome
        Classes and follow-up. Samples with the code -1 are scored but not trained on.
    target : Target
        Outcome of the training samples; classes are the codes of ``outcome``.
    patients : ndarray of shape (n_samples,)
        Code of each sample's patient.
    all_design : StudyDesign
        Strata, and the groups that share a fold: patients, joined by any small batch.
    stratum_labels : Series or None
        Name of each sample's stratum.
    clinical, covariates : DataFrame
        Clinical table; its columns that are covariates, or None.
    scale : ScaleDecision
        Scale of the values, and the reason for it.
    probe_genes : Series or None
        Gene of each probe that has one. The next three attributes then hold gene names.
    genes, candidates : list of str or None
        Fixed panel; genes to search among.
    required_features : list of str
        Features that must be in the panel.
    gene_list_origin : {None, "unknown", "independent"}
        Whether those names are known to have been selected on other patients.
    flow : list of Exclusion
        Steps from the samples of the expression table to the training samples.
    notes : list of Note
        What was grouped, left out or assumed.
    origin : Origin
        Contents of training.json.
    """

    table: Table
    outcome: Outcome
    target: Target
    patients: np.ndarray
    all_design: StudyDesign
    stratum_labels: pd.Series | None
    clinical: pd.DataFrame
    covariates: pd.DataFrame | None
    scale: io.ScaleDecision
    probe_genes: pd.Series | None
    genes: list[str] | None
    candidates: list[str] | None
    required_features: list[str]
    gene_list_origin: str | None
    flow: list[Exclusion]
    notes: list[Note]
    origin: Origin

    @property
    def samples(self) -> pd.Index:
        """Sample names."""
        return self.clinical.index

    @property
    def is_trained(self) -> np.ndarray:
        """Mask of the training samples."""
        return self.outcome.codes >= 0

    @cached_property
    def X(self) -> Table:
        """Features of the training samples."""
        return self.table.take(self.is_trained)

    @cached_property
    def design(self) -> StudyDesign:
        """Design of the training samples."""
        return self.all_design.take(self.is_trained)

    @property
    def is_independent(self) -> np.ndarray:
        """Mask of the first sample of each patient who was not trained on."""
        is_first = ~pd.Index(self.patients).duplicated()
        return is_first & ~np.isin(self.patients, self.patients[self.is_trained])

    @property
    def n_patients(self) -> int:
        """Number of patients among the training samples."""
        return len(np.unique(self.patients[self.is_trained]))

    @property
    def n_input_samples(self) -> int:
        """Number of samples in the expression table."""
        return len(self.target) + sum(step.sample_count for step in self.flow)

    @property
    def selectable_features(self) -> list[str] | None:
        """Names in ``table`` that the model may use, or None for all."""
        names = self.genes or self.candidates
        if self.probe_genes is None:
            return names
        probes = self.probe_genes
        return (probes if names is None else probes[probes.isin(names)]).index.tolist()

    @property
    def n_features(self) -> int:
        """Number of features, or of genes if there is a probe map, that the model may use."""
        if names := self.genes or self.candidates:
            return len(names)
        return len(self.table.schema) if self.probe_genes is None else self.probe_genes.nunique()

    def summarize_features(self, names: Sequence[str]) -> pd.DataFrame:
        """Compute the columns of signature.csv by which a later study recognizes this cohort."""
        return summarize_features(self.X, names)


def load_study_cohort(
    expression: Source, clinical: Source | None, settings: StudySettings
) -> StudyCohort:
    """Read, match and check the tables of a study."""
    return build_study_cohort(load_samples(expression, clinical, settings), settings)


def build_study_cohort(samples: CheckedSamples, settings: StudySettings) -> StudyCohort:
    """Build the design, the target and the gene lists of checked samples."""
    tables, outcome = samples.tables, samples.outcome
    _check_class_sizes(outcome, samples.patients, tables.notes)
    design, strata, strata_notes = build_design(samples.patients, samples.strata, outcome)
    table = as_table(tables.expression)
    # Folds read whole rows, thousands of times; a frame stores columns.
    table = table.with_values(np.ascontiguousarray(table.values))
    selection, gene_notes = select_genes(pd.Index(table.schema.names), settings)
    list_origin, origin_notes = check_list_origins(selection.lists, table, tables.expression)
    untrained, untrained_notes = _describe_untrained(outcome)
    return StudyCohort(
        table=table,
        outcome=outcome,
        target=_build_target(outcome, settings),
        patients=samples.patients,
        all_design=design,
        stratum_labels=strata,
        clinical=tables.clinical,
        covariates=samples.covariates,
        scale=samples.scale,
        probe_genes=selection.probe_genes,
        genes=selection.genes,
        candidates=selection.candidates,
        required_features=selection.required_features,
        gene_list_origin=list_origin,
        flow=[*tables.flow, *untrained],
        notes=[*tables.notes, *untrained_notes, *strata_notes, *gene_notes, *origin_notes],
        origin=samples.origin,
    )


def _check_class_sizes(outcome: Outcome, patients: np.ndarray, notes: Sequence[Note]) -> None:
    """Refuse an outcome with too few patients for five folds."""
    sizes = [len(set(patients[outcome.codes == code])) for code in range(len(outcome.class_names))]
    if outcome.task == "survival":
        if sizes[1] >= MIN_CLASS_SIZE:
            return
        found = f"an event for {sizes[1]} patient(s)" if sizes[1] else "no events"
        message = (
            f"The column {outcome.name!r} records {found}; a survival study needs at least "
            f"{MIN_CLASS_SIZE} patients with an event."
        )
    else:
        size = min(sizes)
        if size >= MIN_CLASS_SIZE:
            return
        message = (
            f"The class {outcome.class_names[sizes.index(size)]!r} of {outcome.name!r} has {size} "
            f"patient(s), too few to split; cross-validation needs at least {MIN_CLASS_SIZE} in "
            "each class."
        )
        if outcome.task == "multiclass":
            message += " Merge it with another class, or leave its labels empty."
    # The cause is often in the notes: unmatched samples, or replicates.
    raise InputError("\n".join([message, *map(str, notes)]))


def _build_target(outcome: Outcome, settings: StudySettings) -> Target:
    trained = outcome.codes >= 0
    codes = outcome.codes[trained]
    if outcome.task != "survival":
        return read_target(codes, codes)
    assert outcome.follow_up is not None
    event, time = codes == 1, outcome.follow_up["time"].to_numpy()[trained]
    if settings.horizon is None:
        return SurvivalTarget(event, time, choose_horizon(event, time))
    check_horizon(event, time, settings.horizon)
    return SurvivalTarget(event, time, settings.horizon)


def _describe_untrained(outcome: Outcome) -> tuple[list[Exclusion], list[Note]]:
    """Build the step of the flow, and the note, on the samples that are only scored."""
    labels = outcome.observed[outcome.codes < 0]
    if labels.empty:
        return [], []
    kinds = {"binary": "neither class", "multiclass": "no class"}
    reason = (
        "without follow-up"
        if outcome.task == "survival"
        else f"of {kinds[outcome.task]} ({quote_names(labels.value_counts().index)})"
    )
    text = f"{len(labels):,} sample(s) {reason} are scored by the final model, not trained on."
    step = make_exclusion(f"Samples {reason}", labels.index, np.sum(outcome.codes >= 0))
    return [step], [Note(text)]
