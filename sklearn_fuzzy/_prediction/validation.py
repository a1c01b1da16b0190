"""Workflow of ``validate``: several signatures on several cohorts, counting each patient once."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import cast

import numpy as np
import pandas as pd

from .._cohorts import KnownSamples, SharedSamples, find_shared_samples
from .._cohorts.cohorts_file import CohortEntry
from .._names import label_text
from .._parallel import run_tasks
from .._results.prediction import draw_conclusion
from .._results.validation import (
    CohortResults,
    PairedDifference,
    SignatureResults,
    ValidationResults,
)
from .._settings.prediction import PredictionSettings
from ..exceptions import InputError
from .assessment import Assessment, assess_cohort, choose_primary_metric
from .models import Model
from .pooling import estimate_differences, find_consensus, pool_cohorts, summarize_cohort
from .samples import ScoredCohort
from .scoring import TRAINING_REASON, load_cohort, score_cohort

_QUOTED_TEXT = re.compile(r"""(?<!\w)(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)")(?!\w)""")


@dataclass(frozen=True, eq=False)
class _CohortScores:
    """What remains in memory of one cohort: its scores, and a sketch of its profiles."""

    scored: dict[str, ScoredCohort]
    errors: dict[str, str]
    sketch: KnownSamples | None = None


@dataclass(frozen=True, eq=False)
class ValidationRun:
    """Results of a validation, with the samples behind them.

    Attributes
    ----------
    results : ValidationResults
    assessments : dict
        `Assessment` by signature and then by cohort.
    calls, consensus : DataFrame
        Contents of ``calls.csv`` and ``consensus.csv``; the latter is None for one signature.
    shareable_errors : dict of str to str
        Version of each error message that holds no path and no sample name.
    """

    results: ValidationResults
    assessments: dict[str, dict[str, Assessment]]
    calls: pd.DataFrame
    consensus: pd.DataFrame | None
    shareable_errors: dict[str, str]


def validate_signatures(
    models: Mapping[str, Model],
    cohorts: Sequence[tuple[CohortEntry, PredictionSettings]],
    n_jobs: int | None,
) -> ValidationRun:
    """Score each cohort in a task of its own, then assess and pool the scores."""
    outputs = run_tasks(_score_entry, models, cohorts, n_jobs=n_jobs, description="Cohorts")
    assessments: dict[str, dict[str, Assessment]] = {name: {} for name in models}
    failures: dict[str, dict[str, str]] = {name: {} for name in models}
    sketches: dict[str, KnownSamples] = {}
    shared_counts, tables, shareable_errors = {}, [], {}
    for (entry, settings), output in zip(cohorts, outputs, strict=True):
        shared = _match_earlier_cohorts(output.sketch, sketches, settings)
        shared_counts[entry.name] = {title: int(s.mask.sum()) for title, s in shared.items()}
        errors = dict(output.errors)
        for name, scored in output.scored.items():
            scored = _exclude_counted_patients(scored, shared, assessments[name])
            try:
                assessment = assess_cohort(scored, settings)
                tables.append(_tabulate_calls(entry.name, name, scored, assessment))
                _check_has_estimates(assessment)
                assessments[name][entry.name] = assessment
            except InputError as error:
                errors[name] = str(error)
        for name, message in errors.items():
            failures[name][entry.name] = message
            shareable_errors[message] = _redact_names(message, entry, settings, models.values())
        if output.sketch is not None:
            sketches[entry.name] = output.sketch
    if not any(assessments.values()):
        causes = (f"{name}: {error}" for name, error in next(iter(failures.values())).items())
        raise InputError("\n".join(["No cohort could be validated.", *causes]))

    differences = estimate_differences(assessments)
    signatures = {
        name: _summarize_signature(model, assessments[name], differences[name], failures[name])
        for name, model in models.items()
    }
    descriptions, consensus = {}, {}
    for entry, _ in cohorts:
        own = {n: by[entry.name] for n, by in assessments.items() if entry.name in by}
        if not own:
            descriptions[entry.name] = CohortResults(
                error=next(iter(failures.values()))[entry.name]
            )
            continue
        consensus[entry.name], agreement = find_consensus(own) or (None, None)
        first = next(iter(own.values())).results
        descriptions[entry.name] = CohortResults(
            n_samples=first.n_samples,
            n_shared=shared_counts[entry.name],
            characteristics=first.characteristics,
            consensus=agreement,
        )
    results = ValidationResults(
        signatures=signatures, cohorts=descriptions, version=version("sklearn-fuzzy-signatures")
    )
    votes = [t.assign(cohort=n)[["cohort", *t]] for n, t in consensus.items() if t is not None]
    return ValidationRun(
        results,
        assessments,
        pd.concat(tables, ignore_index=True),
        pd.concat(votes, ignore_index=True) if votes else None,
        shareable_errors,
    )


def _score_entry(
    models: Mapping[str, Model], task: tuple[CohortEntry, PredictionSettings]
) -> _CohortScores:
    """Read one cohort and score it by every signature. Its expression table is then released."""
    entry, settings = task
    try:
        cohort = load_cohort(list(models.values()), entry.expression, entry.clinical, settings)
        if cohort.checked.outcome is None:
            raise InputError("The row names no outcome. Give target, or time and event.")
    except (InputError, OSError) as error:
        return _CohortScores({}, dict.fromkeys(models, str(error)))
    scored: dict[str, ScoredCohort] = {}
    errors = {}
    for name, model in models.items():
        try:
            scored[name] = cast(ScoredCohort, score_cohort(model, cohort).scored)
        except (InputError, OSError) as error:
            errors[name] = str(error)
    # Published signatures are assessed on the patients who are new to the first trained one.
    trained = next((own for own in scored.values() if own.task != "linear"), None)
    if trained is not None and (mask := trained.not_new.get(TRAINING_REASON)) is not None:
        for name, own in scored.items():
            scored[name] = (
                own.exclude_samples(TRAINING_REASON, mask, []) if own.task == "linear" else own
            )
    expression = cohort.checked.expression
    sketch = KnownSamples.from_expression(expression, cohort.identifiers, compact=True)
    return _CohortScores(scored, errors, sketch)


def _match_earlier_cohorts(
    sketch: KnownSamples | None, earlier: Mapping[str, KnownSamples], settings: PredictionSettings
) -> dict[str, SharedSamples]:
    """Find the samples that the cohort shares with each earlier one that shares any."""
    if sketch is None or sketch.expression is None:
        return {}
    found = {}
    for title, known in earlier.items():
        # Unrelated cohorts often both have an "S1", so equal names alone are not trusted.
        shared = find_shared_samples(
            sketch.expression,
            known,
            title=title,
            distinct_patients=settings.distinct_patients,
            trust_names=False,
        )
        if shared.mask.any():
            found[title] = shared
    return found


def _exclude_counted_patients(
    scored: ScoredCohort, shared: Mapping[str, SharedSamples], earlier: Mapping[str, Assessment]
) -> ScoredCohort:
    """Leave out the patients who already count for this signature in an earlier cohort."""
    for title in filter(earlier.__contains__, shared):
        counted = earlier[title].samples.calls["sample"]
        mask = pd.Index(shared[title].matches).isin(counted)
        scored = scored.exclude_samples(f"counted in the cohort {title}", mask, shared[title].notes)
    return scored


def _check_has_estimates(assessment: Assessment) -> None:
    if assessment.results.primary_metric is None:
        problem = "No new patients of two classes remain, nor any with an event."
        raise InputError(" ".join([problem, *assessment.results.notes]))


def _tabulate_calls(
    cohort: str, signature: str, scored: ScoredCohort, assessment: Assessment
) -> pd.DataFrame:
    exclusions = scored.find_exclusions()
    calls = scored.samples.calls.astype({"call": object}).assign(
        observed=scored.samples.outcome.observed.to_numpy(),
        validated=assessment.validated,
        left_out=np.select(list(exclusions.values()), list(exclusions), ""),
    )
    calls.attrs = {}
    return calls.assign(cohort=cohort, signature=signature)[["cohort", "signature", *calls]]


def _summarize_signature(
    model: Model,
    assessments: Mapping[str, Assessment],
    differences: dict[str, PairedDifference],
    failures: dict[str, str],
) -> SignatureResults:
    cohorts = {name: summarize_cohort(assessment) for name, assessment in assessments.items()}
    pooled = pool_cohorts(cohorts, model.task)
    metric = choose_primary_metric(model.task, pooled.metrics)
    return SignatureResults(
        task=model.task,
        n_features=len(model.features),
        weight_column=model.weight_column,
        conclusion=draw_conclusion(*pooled.intervals[metric]) if metric else "untested",
        primary_metric=metric,
        cohorts=cohorts,
        pooled=pooled,
        differences=differences,
        failures=failures,
    )


def _redact_names(
    message: str, entry: CohortEntry, settings: PredictionSettings, models: Collection[Model]
) -> str:
    """Remove the paths, and every quoted text that is not an option, a feature or a class."""
    for path in sorted(
        map(str, [*entry.input_files, *settings.input_files]), key=len, reverse=True
    ):
        message = message.replace(f"{path}: ", "").replace(path, "…")
    options = [
        settings.positive,
        settings.negative,
        *settings.outcome_columns,
        *settings.covariates,
    ]
    names = (name for model in models for name in (*model.features, *model.call_names))
    public = {label_text(name) for name in (*options, *names)}
    message = _QUOTED_TEXT.sub(lambda m: m[0] if (m[1] or m[2]) in public else "…", message)
    return re.sub(r"…(, …)+", "…", message)
