"""Steps that ``predict`` and ``validate`` share: read a cohort, align, score, and find overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import io
from .._cohorts import (
    KnownSamples,
    NewCohort,
    Outcome,
    Source,
    find_shared_samples,
    load_new_cohort,
    read_outcome,
)
from .._names import Note, quote_names
from .._settings.prediction import PredictionSettings
from ..exceptions import InputError
from .models import Model, Predictions, TrainedModel
from .samples import ScoredCohort, ScoredSamples

TRAINING_REASON = "patient of the training cohort"
_REASONS = {"training": TRAINING_REASON, "reference": "reference sample of the alignment"}
_NOT_CHECKED = Note(
    "The profiles were not compared with those of the training cohort, and shared patients would "
    "bias these estimates upward. A signature holds no profile: name the table with --training."
)


@dataclass(frozen=True, eq=False)
class LoadedCohort:
    """Checked cohort, with the other tables that its settings name."""

    checked: NewCohort
    settings: PredictionSettings
    identifiers: Any
    reference: NewCohort | None
    training: KnownSamples | None


class Scoring(NamedTuple):
    """Model as it was applied, its input and its output; ``scored`` is None without outcomes."""

    model: Model
    X: pd.DataFrame
    calls: pd.DataFrame
    notes: list[Note]
    scored: ScoredCohort | None


def load_cohort(
    models: Sequence[Model],
    expression: Source,
    clinical: Source | None,
    settings: PredictionSettings,
) -> LoadedCohort:
    """Read a cohort once for all ``models``; the first that has classes names them."""
    identifiers = settings.probe_map
    if isinstance(identifiers, str | PathLike):
        identifiers = io.read_identifier_map(identifiers, target=settings.map_to)
    trained = [model for model in models if isinstance(model, TrainedModel)]
    classifier = next((model for model in trained if model.task != "survival"), None)
    options: dict[str, Any] = {
        "genes": [name for model in models for name in model.list_columns(identifiers)],
        "class_names": classifier and classifier.call_names,
        "default_target": classifier and classifier.get_study_option("target"),
    }
    model_covariates = [name for model in trained for name in model.signature.covariate_names]
    own = replace(settings, covariates=(*settings.covariates, *model_covariates))
    if settings.reference is not None and clinical is None and settings.time is None:
        own = replace(own, target=None)  # The target then only labels the reference samples.
    checked = load_new_cohort(expression, clinical, own, **options)
    if checked.outcome is None:
        is_unused = clinical is not None and not model_covariates and settings.reference is None
        has_labels = settings.positive is not None and settings.reference is None
        if is_unused or has_labels or settings.covariates:
            columns = quote_names(checked.clinical.columns, 20)
            raise InputError(
                "To validate the calls, give --target, or --time and --event."
                + f" The columns are {columns}." * bool(columns)
            )

    if identifiers is not settings.probe_map:
        names = [*checked.expression.columns, *(n for model in models for n in model.features)]
        if not identifiers.index.isin(names).any():
            # The map's usual source column is not the one that these tables use.
            identifiers = io.read_identifier_map(
                settings.probe_map, target=settings.map_to, identifiers=names
            )

    reading = {**settings.get_reader_arguments(), "scale": settings.scale}
    reference = training = None
    if settings.reference is not None:
        labels = clinical if settings.reference_clinical is None else settings.reference_clinical
        labeling = {name: getattr(settings, name) for name in ("target", "positive", "negative")}
        reference = load_new_cohort(
            settings.reference, labels, PredictionSettings(**reading, **labeling), **options
        )
    if settings.training is not None:
        table = io.read_cohort(
            settings.training, genes=options["genes"], **settings.get_reader_arguments()
        )
        training = KnownSamples.from_expression(table.expression)
    return LoadedCohort(checked, settings, identifiers, reference, training)


def score_cohort(model: Model, cohort: LoadedCohort) -> Scoring:
    """Align the model if the settings ask for it, score every sample, and find those not new."""
    checked, settings = cohort.checked, cohort.settings
    X, notes = checked.expression, list(checked.notes)
    if isinstance(model, TrainedModel):
        X = _join_covariates(X, checked.clinical, model.signature.covariate_names)
        model, alignment_notes = _align_cohort(model, X, cohort)
        notes += alignment_notes
    predictions = model.predict(X, cohort.identifiers, settings)
    calls, notes = predictions.calls, [*notes, *predictions.notes]

    not_new, overlap_checked = {}, not isinstance(model, TrainedModel)
    for title, known in _list_known_samples(model, cohort).items():
        shared = find_shared_samples(
            checked.expression,
            known,
            title=title,
            identifiers=cohort.identifiers,
            distinct_patients=settings.distinct_patients,
            patient_names=checked.patient_names,
        )
        calls[f"{title}_sample"], not_new[_REASONS[title]] = shared.matches, shared.mask
        overlap_checked |= title == "training" and shared.is_thorough
        notes += shared.notes
    if checked.outcome is None:
        return Scoring(model, X, calls, notes, None)

    outcome = _select_outcome(model, checked, settings)
    scored = ScoredCohort(
        samples=_collect_samples(model, predictions, outcome, checked),
        task=model.task,
        horizon=settings.horizon,
        ineligible={s.reason: X.index.isin(s.samples) & ~checked.eligible for s in checked.flow},
        not_new={},
        overlap_checked=overlap_checked,
        features=model.features,
        missing=predictions.missing,
        notes=notes,
    )
    for reason, mask in not_new.items():
        scored = scored.exclude_samples(reason, mask, [])
    if isinstance(model, TrainedModel):
        scored = _set_horizon(_exclude_training_data(scored, model, cohort), model, settings)
    return Scoring(model, X, calls, scored.notes, scored)


def _join_covariates(X: pd.DataFrame, clinical: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Add the clinical columns that a combined model reads."""
    columns = {name: clinical[io.find_column(clinical, name)] for name in names}
    return X.assign(**columns) if columns else X


def _align_cohort(
    model: TrainedModel, X: pd.DataFrame, cohort: LoadedCohort
) -> tuple[TrainedModel, list[Note]]:
    settings, reference, labels, notes = cohort.settings, cohort.reference, None, []
    if reference is not None:
        if (outcome := reference.outcome) is None or model.task == "survival":
            raise InputError(
                "--reference needs --target, the column of the reference samples' classes, and a "
                "signature of classes. Otherwise use --align cohort."
            )
        X = reference.expression[reference.eligible]
        codes = outcome.codes[reference.eligible]
        labels = np.array([*model.call_names, None], dtype=object)[codes]
        counts = [f"{np.sum(codes == i):,} {name!r}" for i, name in enumerate(outcome.class_names)]
        notes.append(
            Note(f"Of {len(codes):,} reference samples, {' and '.join(counts)} are labeled.")
        )
    elif settings.align is None:
        return model, []
    signature = model.signature.align(
        X,
        labels,
        keep=settings.not_aligned,
        identifiers=cohort.identifiers,
        min_coverage=settings.min_coverage,
        scale=settings.scale,
    )
    return replace(model, signature=signature), notes


def _list_known_samples(model: Model, cohort: LoadedCohort) -> dict[str, KnownSamples]:
    """List the samples that the model has already seen, named as the cohort's genes are."""
    if not isinstance(model, TrainedModel):
        return {}
    known = {}
    if cohort.reference is not None and cohort.checked.outcome is not None:
        known["reference"] = KnownSamples.from_expression(cohort.reference.expression)
    if (training := cohort.training or model.training) is not None:
        known["training"] = training
    for title, samples in known.items():
        if samples.expression is not None:
            renamed = KnownSamples.from_expression(samples.expression, cohort.identifiers)
            known[title] = replace(samples, expression=renamed.expression)
    return known


def _select_outcome(model: Model, cohort: NewCohort, settings: PredictionSettings) -> Outcome:
    """Return the cohort's classes if the model can predict them, and otherwise its follow-up."""
    outcome = cohort.outcome
    assert outcome is not None
    if model.task == "multiclass":
        if outcome.task != "multiclass" or outcome.class_names != model.call_names:
            raise InputError(
                f"This signature has the classes {quote_names(model.call_names, 10)}. To validate "
                "it, give --target, a column of these classes, without --positive."
            )
    elif outcome.task == "multiclass":
        if outcome.follow_up is None:
            raise InputError(
                f"The column {outcome.name!r} has more than two classes, but this signature has "
                "one score. Give --positive, or --time and --event."
            )
        return read_outcome(cohort.clinical, replace(settings, target=None))
    elif settings.positive is None and outcome.class_names == model.call_names[::-1]:
        raise InputError(
            f"The positive class of this signature is {model.call_names[1]!r}, but that of the "
            f"first is {outcome.class_names[1]!r}. Validate the two separately."
        )
    return outcome


def _collect_samples(
    model: Model, predictions: Predictions, outcome: Outcome, cohort: NewCohort
) -> ScoredSamples:
    calls = predictions.calls
    codes = pd.Index(model.call_names).get_indexer(calls["call"].astype(object).map(io.label_text))
    return ScoredSamples(
        calls=calls,
        scores=predictions.scores,
        codes=codes,
        call_names=model.call_names,
        probabilities=predictions.probabilities,
        outcome=outcome,
        clinical=cohort.clinical,
        patients=cohort.patients,
    )


def _exclude_training_data(
    scored: ScoredCohort, model: TrainedModel, cohort: LoadedCohort
) -> ScoredCohort:
    """Recognize the whole training set by its means, which needs no training table."""
    X, training = cohort.checked.expression, cohort.training or model.training
    if training is None or training.expression is None:
        scored = replace(scored, notes=[*scored.notes, _NOT_CHECKED])
    for mask in (scored.samples.outcome.codes >= 0, np.ones(len(X), dtype=bool)):
        if mask.any() and model.signature.was_trained_on(X[mask], identifiers=cohort.identifiers):
            note = Note(f"{mask.sum():,} of these samples are the training data itself.")
            return scored.exclude_samples(TRAINING_REASON, mask, [note])
    return scored


def _set_horizon(
    scored: ScoredCohort, model: TrainedModel, settings: PredictionSettings
) -> ScoredCohort:
    if model.task != "survival" or settings.time is None:
        return scored
    horizon, notes = model.convert_horizon(settings)[0], scored.notes
    if None in (unit := model.get_study_option("time_unit"), settings.time_unit):
        text = f"The times are taken to be in {unit or 'the same unit'}, as in the study."
        notes = [*notes, Note(f"{text} --time-unit, given to both, converts them.")]
    return replace(scored, horizon=horizon, notes=notes)
