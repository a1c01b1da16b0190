"""Decision rules of the final model and of each fold, and the tables of predictions."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .. import model_selection
from .._base.components import get_fitted_components
from .._base.decision import (
    RISK_GROUPS,
    AnyDecisionRule,
    Cutoffs,
    exceeds_threshold,
    make_decision_rule,
)
from .._base.fitting import fit_clone
from .._base.folds import get_repeat_indices
from .._base.risk_model import RiskModel, fit_risk_model
from .._cohorts import StudyCohort
from .._parallel import run_tasks
from ..model_selection import Evaluation
from .context import StudyContext


def get_call_names(cohort: StudyCohort) -> tuple[str, ...]:
    """Return the name of each call code: the classes, or the risk groups."""
    return RISK_GROUPS if cohort.target.task == "survival" else cohort.outcome.class_names


def fit_final_rule(context: StudyContext, model: Pipeline) -> AnyDecisionRule:
    """Build the rule of the final model, calibrated on its inner cross-validated scores."""
    target, scores = context.cohort.target, get_fitted_components(model).search.out_of_fold_scores_
    cutoffs = _learn_cutoffs(context, np.arange(len(target)))
    rule = make_decision_rule(target, get_call_names(context.cohort), scores, cutoffs)
    error_rate = context.settings.error_rate
    return msgspec.structs.replace(
        rule,
        calibration=fit_risk_model(target, scores),
        error_rates=None if error_rate is None else [error_rate] * 2,
    )


def fit_combined_model(
    context: StudyContext, model: Pipeline
) -> tuple[RiskModel, AnyDecisionRule] | None:
    """Fit the model of the score and the covariates, with a rule for its output."""
    if (covariates := context.covariates) is None:
        return None
    target, scores = context.cohort.target, get_fitted_components(model).search.out_of_fold_scores_
    combined = fit_risk_model(target, scores, covariates)
    # A threshold at the prevalence weights two classes equally, as the signature's own does.
    cutoffs = Cutoffs.center_on(float(np.mean(target.stratification_codes == 1)))
    fitted = combined.predict_scores(scores, covariates)
    return combined, make_decision_rule(target, get_call_names(context.cohort), fitted, cutoffs)


def apply_fold_rules(
    context: StudyContext, evaluation: Evaluation
) -> tuple[Evaluation, np.ndarray]:
    """Call each fold by its own rule; also return the cutoffs, as 3 x repeats x samples."""
    splits, target, names = evaluation.splits, evaluation.target, get_call_names(context.cohort)
    learnt: list[Cutoffs | None] = [None] * len(splits)
    if context.settings.sensitivity or context.settings.error_rate:
        training = (train for train, _ in splits)
        options: dict[str, Any] = {"n_jobs": context.settings.n_jobs, "description": "Thresholds"}
        learnt = run_tasks(_learn_cutoffs, context, training, **options)
    calls, cutoffs = evaluation.all_calls.copy(), np.full((3, *evaluation.all_calls.shape), np.nan)
    for index, repeat in enumerate(get_repeat_indices(splits, len(target))):
        rule = make_decision_rule(target, names, evaluation.inner_scores[index], learnt[index])
        test = splits[index][1]
        calls[repeat, test] = rule.compute_calls(evaluation.all_scores[repeat, test], names)
        if rule.default_cutoffs is not None:
            cutoffs[:, repeat, test] = np.array(rule.default_cutoffs)[:, None]
    return replace(evaluation, all_calls=calls), cutoffs


def call_high_risk(evaluation: Evaluation, sensitivity: float | None) -> np.ndarray:
    """Call a permuted run as the study calls its patients, for the log-rank statistic."""
    if sensitivity is None:
        return evaluation.all_calls.mean(axis=0) > 0.5
    # A quantile approximates the learnt threshold without a further inner loop in every run.
    threshold = np.quantile(evaluation.scores[evaluation.y == 1], 1 - sensitivity)
    return exceeds_threshold(evaluation.scores, threshold, strict=False)


def tabulate_predictions(
    context: StudyContext,
    model: Pipeline,
    rule: AnyDecisionRule,
    evaluation: Evaluation,
    fold_cutoffs: np.ndarray,
    fold_probabilities: np.ndarray,
) -> pd.DataFrame:
    """Tabulate training samples by their means over the repeats, and others by the final model."""
    cohort, trained = context.cohort, context.cohort.is_trained
    scores, probabilities = np.empty((2, len(trained), *evaluation.all_scores.shape[2:]))
    scores[trained], probabilities[trained] = (
        evaluation.all_scores.mean(0),
        fold_probabilities.mean(0),
    )
    if not trained.all():
        assert rule.calibration is not None
        predict = model.predict_proba if scores.ndim == 2 else model.predict
        scores[~trained] = predict(context.table.take(~trained))
        probabilities[~trained] = rule.calibration.predict_probability(scores[~trained])
    cutoffs, columns = None, {"observed": cohort.outcome.observed.to_numpy(), "held_out": trained}
    if rule.default_cutoffs is not None:
        values = np.tile(np.array(rule.default_cutoffs)[:, None], len(trained))
        # Averaging the deviations keeps a fixed cutoff exact.
        values[:, trained] += (fold_cutoffs - values[:, None, trained]).mean(axis=1)
        cutoffs = Cutoffs(*values)
        columns |= dict(zip(("threshold", "zone_low", "zone_high"), values, strict=True))
    table = rule.tabulate_calls(
        cohort.samples, scores, get_call_names(cohort), probabilities, cutoffs
    )
    return table.assign(**columns, **_describe_samples(cohort))


def tabulate_repeats(
    context: StudyContext, rule: AnyDecisionRule, evaluation: Evaluation, probabilities: np.ndarray
) -> pd.DataFrame:
    """Tabulate each training sample in each repeat; the headline metrics follow from this."""
    cohort, trained = context.cohort, context.cohort.is_trained
    names, tables = get_call_names(cohort), []
    columns = {"observed": cohort.outcome.observed.to_numpy(), **_describe_samples(cohort)}
    for repeat, folds in enumerate(evaluation.fold_indices):
        scores, samples = evaluation.all_scores[repeat], cohort.samples[trained]
        table = rule.tabulate_calls(samples, scores, names, probabilities[repeat]).drop(
            columns="equivocal"
        )
        table["call"] = np.array(names)[evaluation.all_calls[repeat]]
        table.insert(1, "repeat", repeat + 1)
        table.insert(2, "fold", folds - folds.min() + 1)
        tables.append(table.assign(**{name: values[trained] for name, values in columns.items()}))
    return pd.concat(tables, ignore_index=True)


def _describe_samples(cohort: StudyCohort) -> dict[str, np.ndarray]:
    """Collect the design and the follow-up, which the metrics also depend on."""
    columns = {"patient": pd.factorize(cohort.patients)[0] + 1}
    if cohort.stratum_labels is not None:
        columns["stratum"] = cohort.stratum_labels.to_numpy()
    if (follow_up := cohort.outcome.follow_up) is not None:
        columns |= {name: follow_up[name].to_numpy() for name in ("time", "event")}
    return columns


def _learn_cutoffs(context: StudyContext, rows: np.ndarray) -> Cutoffs | None:
    """Learn the threshold and zone that the settings ask for, by cross-validating ``rows``."""
    cohort, settings = context.cohort, context.settings
    if settings.sensitivity is None and settings.error_rate is None:
        return None
    # Labels by name, so that a warning names the class.
    y, positive = (
        cohort.outcome.get_class_names(cohort.target.values[rows]),
        get_call_names(cohort)[1],
    )
    data = context.X.take(rows), y, cohort.design.take(rows)
    cutoffs = Cutoffs()
    if settings.sensitivity is not None:
        tuner = model_selection.SensitivityThresholdClassifier(
            context.unfitted_procedure,
            sensitivity=settings.sensitivity,
            pos_label=positive,
            random_state=settings.seed,
        )
        cutoffs = Cutoffs.center_on(fit_clone(tuner, *data).threshold_)
    if settings.error_rate is not None:
        conformal = model_selection.EquivocalZoneClassifier(
            context.unfitted_procedure, error_rate=settings.error_rate, random_state=settings.seed
        )
        low, high = fit_clone(conformal, *data).zone(positive)
        # Between the zone and a moved threshold, the call would be a class that is ruled out.
        cutoffs = Cutoffs(
            cutoffs.threshold, min(low, cutoffs.threshold), max(high, cutoffs.threshold)
        )
    return cutoffs
