"""Fit the final model, evaluate the procedure, and collect the results."""

import platform
import warnings
from dataclasses import dataclass, fields
from importlib.metadata import version
from os import PathLike
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .. import model_selection
from .._assessment.performance import summarize_evaluation
from .._base.components import get_fitted_components
from .._base.decision import AnyDecisionRule
from .._base.fitting import fit_clone
from .._base.risk_model import RiskModel
from .._cohorts import StudyCohort
from .._methods.procedure import check_problem
from .._names import Note
from .._results.study import (
    Classes,
    CrossValidatedPerformance,
    FlowStep,
    ModelSummary,
    StudyResults,
)
from .._settings.outcome import SIGNIFICANCE_LEVEL
from .._settings.study import StudySettings
from .._table import Table
from ..model_selection import Calibration, Evaluation, NullComparison
from . import calls, comparisons, controls, patients
from .cohorts import evaluate_cohorts
from .context import StudyContext
from .features import tabulate_features

_PACKAGES = ("sklearn-fuzzy-signatures", "scikit-learn", "numpy", "pandas", "numba")


@dataclass(frozen=True, eq=False, repr=False)
class Discovery:
    """Results of a study, with the objects that its files and its report are made from.

    Attributes
    ----------
    results : StudyResults
        Every estimate.
    predictions, repeat_predictions, signature : DataFrame
        Contents of the CSV files.
    model, rule : Pipeline, DecisionRule
        Final model and its decision rule.
    combined : (RiskModel, DecisionRule) or None
        Model of the score and the covariates, and its rule.
    evaluation, baselines : Evaluation, dict of str to Evaluation
        Cross-validation of the procedure, and of the other models.
    cohort, settings : StudyCohort, StudySettings
        Inputs.
    table : Table
        Input of the model for all samples.
    call_names : tuple of str
        Name of each call code.
    survival_rows : dict of str to ndarray
        Mask of the patients in each comparison of ``results.survival``.
    notes : list of Note
        What was grouped, left out or assumed, with the sample names apart.
    """

    results: StudyResults
    predictions: pd.DataFrame
    repeat_predictions: pd.DataFrame
    signature: pd.DataFrame
    model: Pipeline
    rule: AnyDecisionRule
    combined: tuple[RiskModel, AnyDecisionRule] | None
    evaluation: Evaluation
    baselines: dict[str, Evaluation]
    cohort: StudyCohort
    settings: StudySettings
    table: Table
    call_names: tuple[str, ...]
    survival_rows: dict[str, np.ndarray]
    notes: list[Note]


def discover_signature(
    cohort: StudyCohort,
    settings: StudySettings,
    description: str | None = None,
    leaves_cohorts_out: bool = False,
) -> Discovery:
    """Find a signature, and estimate how well the procedure that found it predicts."""
    context = StudyContext(cohort, settings, leaves_cohorts_out)
    check_problem(settings, context.problem_summary)
    # The final model comes first, so that the kernels compile once and any workers load them.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = fit_clone(context.unfitted_procedure, context.X, cohort.target, cohort.design)
        rule = calls.fit_final_rule(context, model)
    messages = dict.fromkeys(str(w.message) for w in caught if w.category is UserWarning)
    notes = [*cohort.notes, *map(Note, messages)]
    # A warning from one fold or permutation says nothing about the final model.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return _evaluate_model(context, model, rule, notes, description)


def _evaluate_model(
    context: StudyContext,
    model: Pipeline,
    rule: AnyDecisionRule,
    notes: list[Note],
    description: str | None,
) -> Discovery:
    cohort, settings = context.cohort, context.settings
    evaluation, cuts = calls.apply_fold_rules(
        context, context.evaluate_procedure(context.unfitted_procedure)
    )
    probabilities = {"signature": model_selection.calibrate(evaluation)}
    predictions = calls.tabulate_predictions(
        context, model, rule, evaluation, cuts, probabilities["signature"]
    )
    signature = tabulate_features(context, model, evaluation.selection_frequency)
    features = signature["feature"].tolist()
    test = controls.run_permutation_test(context, evaluation)
    permutation = controls.summarize_permutations(test)

    risk_models: dict[str, Evaluation] = {}
    if context.covariates is not None:
        added = model_selection.evaluate_added_value(evaluation, context.covariates)
        risk_models = {"clinical": added.clinical, "combined": added.combined}
        probabilities["clinical"] = added.clinical_probabilities
        probabilities["combined"] = added.combined_probabilities
    calibration = {
        name: model_selection.assess_calibration(cohort.target, values, groups=cohort.design)
        for name, values in probabilities.items()
    }
    comparators = comparisons.evaluate_comparators(context, risk_models.get("clinical"))
    by_cohort = None
    if context.leaves_cohorts_out:
        by_cohort, combined = evaluate_cohorts(context, evaluation, features)
        if combined is not None:
            comparators["combined_signature"] = comparisons.Comparator(
                "Combined signature", combined
            )

    call_names = calls.get_call_names(cohort)
    survival_rows = patients.select_survival_rows(context)
    is_testable = permutation is not None and permutation.min_p <= SIGNIFICANCE_LEVEL
    results = StudyResults(
        signal=permutation.p <= SIGNIFICANCE_LEVEL if permutation and is_testable else None,
        task=cohort.target.task,
        metric=cohort.target.primary_metric,
        description=description,
        n_samples=len(cohort.target),
        n_patients=cohort.n_patients,
        n_features=cohort.n_features,
        n_input_samples=cohort.n_input_samples,
        classes=_summarize_classes(cohort),
        horizon=getattr(cohort.target, "horizon", settings.horizon),
        scale=cohort.scale,
        strata=None if cohort.stratum_labels is None else str(cohort.stratum_labels.name),
        repeated_samples=cohort.n_patients < len(cohort.target),
        gene_list_origin=cohort.gene_list_origin,
        signature=features,
        model=_summarize_model(model, rule),
        stability=_compute_stability(evaluation, cohort.n_features),
        held_out=_summarize_signature(evaluation, test, calibration["signature"], predictions),
        permutation=permutation,
        random_signatures=controls.compare_random_signatures(context, model, evaluation),
        rank_once=controls.run_rank_once(context, model),
        baselines=comparisons.summarize_comparators(evaluation, comparators),
        added_value=comparisons.summarize_added_value(context, risk_models, calibration, test),
        survival=patients.compare_survival(context, survival_rows, predictions, call_names, test),
        regression=patients.tabulate_regression(context, evaluation),
        cohorts=by_cohort,
        panel_sizes=comparisons.evaluate_size_curve(context),
        flow=msgspec.convert(cohort.flow, list[FlowStep], from_attributes=True),
        characteristics=patients.describe_patients(context, predictions, call_names),
        notes=list(map(str, notes)),
        seed=settings.seed,
        settings=_record_settings(context),
        versions={name: version(name) for name in _PACKAGES}
        | {"Python": platform.python_version()},
        calibration=calibration,
    )
    return Discovery(
        results=results,
        predictions=predictions,
        repeat_predictions=calls.tabulate_repeats(
            context, rule, evaluation, probabilities["signature"]
        ),
        signature=signature,
        model=model,
        rule=rule,
        combined=calls.fit_combined_model(context, model),
        evaluation=evaluation,
        baselines={name: comparator.evaluation for name, comparator in comparators.items()},
        cohort=cohort,
        settings=settings,
        table=context.table,
        call_names=call_names,
        survival_rows=survival_rows,
        notes=notes,
    )


def _summarize_classes(cohort: StudyCohort) -> Classes:
    outcome = cohort.outcome
    names, counts = (
        list(outcome.class_names),
        np.bincount(outcome.codes[cohort.is_trained]).tolist(),
    )
    roles: dict[str, Any] = {}
    if outcome.task == "binary":
        keys = "negative", "positive", "n_negative", "n_positive"
        roles = dict(zip(keys, names + counts, strict=True))
    return Classes(target=outcome.name, names=names, counts=counts, **roles)


def _summarize_model(model: Pipeline, rule: AnyDecisionRule) -> ModelSummary:
    search = get_fitted_components(model).search
    return ModelSummary(
        steps=list(model.named_steps),
        size=len(search.selected_features_),
        exigency=search.best_exigency_,
        threshold=None if rule.default_cutoffs is None else rule.default_cutoffs.threshold,
        zone=rule.default_cutoffs[1:] if rule.default_cutoffs and rule.task == "binary" else None,
    )


def _compute_stability(evaluation: Evaluation, feature_count: int) -> float | None:
    # The folds may keep different probes of one gene.
    feature_count = max(feature_count, len(evaluation.selection_frequency))
    stability = model_selection.stability_index(evaluation.signatures, feature_count)
    return None if np.isnan(stability) else stability


def _summarize_signature(
    evaluation: Evaluation,
    test: NullComparison | None,
    calibration: Calibration,
    predictions: pd.DataFrame,
) -> CrossValidatedPerformance:
    metric, repeat_count = evaluation.target.primary_metric, len(evaluation.all_scores)
    performance = summarize_evaluation(
        evaluation,
        None if test is None else {metric: test.infer(metric)},
        calibration=calibration,
        equivocal_share=float(predictions.loc[predictions["held_out"], "equivocal"].mean()),
    )
    return CrossValidatedPerformance(
        **msgspec.structs.asdict(performance),
        n_repeats=repeat_count,
        n_folds=round(len(evaluation.splits) / repeat_count),
    )


def _record_settings(context: StudyContext) -> dict[str, Any]:
    """Record the settings as used. A probe map or a table in memory is too long to record."""
    settings = context.settings
    recorded = {field.name: getattr(settings, field.name) for field in fields(settings)}
    recorded |= {n: context.get_control_count(n) for n in ("permutations", "random_signatures")}

    def describe_source(source: Any) -> Any:
        return source if isinstance(source, str | PathLike | None) else "in memory"

    recorded["probe_map"] = describe_source(settings.probe_map)
    recorded["candidates"] = list(map(describe_source, settings.candidates))
    if not isinstance(settings.genes, str | PathLike | None):
        recorded["genes"] = list(settings.genes)
    return recorded
