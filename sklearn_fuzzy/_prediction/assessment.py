"""Estimates of how well a signature predicts the outcomes of new patients."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from .. import io, survival
from .._assessment.characteristics import select_standard_factors, summarize_characteristics
from .._assessment.performance import summarize_estimates
from .._assessment.survival import compare_risk_groups, tabulate_score_regression
from .._base.design import StudyDesign, read_design
from .._base.metrics import (
    METRICS,
    Inference,
    estimate_independent_variances,
    evaluate_independent,
    infer_difference,
    sum_by_patient,
)
from .._base.survival_metrics import check_horizon
from .._base.targets import BinaryTarget, MulticlassTarget, SurvivalTarget, Target
from .._cohorts import UNKNOWN_LABEL
from .._names import Note
from .._results.common import GroupSurvival
from .._results.prediction import (
    FlowStep,
    MetricEstimate,
    PredictionResults,
    ValidatedClasses,
    ValidatedPerformance,
    draw_conclusion,
)
from .._settings.prediction import PredictionSettings
from .._table.labels import Labels
from ..exceptions import InputError
from ..model_selection import Calibration, assess_calibration
from .samples import ScoredCohort, ScoredSamples

_MIN_TRIAL_COUNT = 10
_MIN_VARIANCE = 1e-14


class OutcomeData(NamedTuple):
    """Samples that have one kind of outcome, as the metrics take them."""

    samples: ScoredSamples
    target: Target
    scores: np.ndarray
    design: StudyDesign

    def estimate_influences(self) -> dict[str, tuple[float, np.ndarray]]:
        """Estimate each metric, with the influence of each patient on it."""
        estimates = self.target.estimate_metrics(self.scores, self.samples.codes, None)
        return {
            name: (float(value), sum_by_patient(influence[None], self.design.groups)[0])
            for name, (value, influence) in estimates.items()
        }

    def add_variance(self, metric: str, inference: Inference, variance: float) -> MetricEstimate:
        """Complete an estimate with its variance and its counts."""
        return MetricEstimate(
            *msgspec.structs.astuple(inference),
            variance=float(variance),
            n=self.design.n_patients,
            n_trials=self.target.count_trials(metric, self.design.groups),
        )


@dataclass(frozen=True, eq=False)
class Assessment:
    """Validation of one signature on one cohort.

    Attributes
    ----------
    results : PredictionResults
    validated : ndarray of shape (n_samples,)
        Mask of the cohort's samples that count.
    samples : ScoredSamples
        Those samples.
    data : dict of str to OutcomeData
        Those with a class ("classes") and with follow-up ("survival"), where estimates exist.
    survival_groups : dict of str to ndarray
        Mask of ``samples`` for each comparison in ``results.survival``.
    notes : list of Note
    """

    results: PredictionResults
    validated: np.ndarray
    samples: ScoredSamples
    data: dict[str, OutcomeData]
    survival_groups: dict[str, np.ndarray]
    notes: list[Note]


def assess_cohort(
    cohort: ScoredCohort, settings: PredictionSettings, provenance: dict[str, Any] | None = None
) -> Assessment:
    """Compute every estimate from the samples of new patients who have a call."""
    exclusions, validated = cohort.find_exclusions(), cohort.find_validated()
    samples = cohort.samples.take(validated)
    horizon, notes = _check_horizon(cohort, samples, settings)
    data = collect_outcome_data(samples, horizon)
    covariates = list(
        dict.fromkeys(io.find_column(samples.clinical, c) for c in settings.covariates)
    )
    metrics = {
        _name_metric(kind, name): estimate
        for kind, subset in data.items()
        for name, estimate in _estimate_metrics(subset, has_threshold=cohort.task != "linear")
    }
    groups = _find_survival_groups(samples, settings)
    comparisons = {
        name: _compare_groups(samples.take(mask), covariates, horizon)
        for name, mask in groups.items()
    }
    if "survival" in data:
        metrics |= _estimate_hazard_ratios(data["survival"], comparisons["all"])
    calibration = _assess_calibration(data, cohort.task)
    primary_metric = choose_primary_metric(cohort.task, metrics)
    primary = None if primary_metric is None else metrics[primary_metric]
    notes = [*cohort.notes, *notes, *_describe_exclusions(exclusions)]
    results = PredictionResults(
        conclusion=draw_conclusion(primary.ci_low, primary.ci_high) if primary else "untested",
        task=cohort.task,
        primary_metric=primary_metric,
        n_samples=len(validated),
        n_validated=len(samples),
        n_patients=len(np.unique(samples.patients)),
        n_not_new=int(np.any([~np.ones_like(validated), *cohort.not_new.values()], axis=0).sum()),
        overlap_checked=cohort.overlap_checked,
        classes=_describe_classes(samples),
        time=settings.time,
        time_unit=settings.time_unit,
        horizon=horizon,
        validation=_summarize_performance(data, metrics, calibration, cohort.task),
        survival=comparisons,
        metrics=metrics,
        calibration=calibration,
        regression={
            kind: tabulate_score_regression(
                d.target, d.samples.scores, d.samples.clinical[covariates], d.design
            )
            for kind, d in data.items()
            if d.samples.scores.ndim == 1
        },
        flow=_count_flow(exclusions, len(validated)),
        characteristics=summarize_characteristics(
            select_characteristics(samples, settings), {"All": np.ones(len(samples), dtype=bool)}
        ),
        alignment=settings.align or (None if settings.reference is None else "reference"),
        signature=cohort.features,
        missing=cohort.missing,
        provenance=provenance or {},
        notes=[note.text for note in notes],
    )
    return Assessment(results, validated, samples, data, groups, notes)


def collect_outcome_data(samples: ScoredSamples, horizon: float | None) -> dict[str, OutcomeData]:
    """Build the class target if two classes occur, and the survival target if an event does."""
    data = {}
    labeled = samples.take(samples.has_class)
    if len(np.unique(codes := labeled.outcome.codes)) > 1:
        names, scores = np.array(labeled.outcome.class_names, dtype=object), labeled.scores
        labels = Labels(names, codes, np.ones(len(codes)))
        target = BinaryTarget(labels) if scores.ndim == 1 else MulticlassTarget(labels)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        data["classes"] = OutcomeData(
            labeled, target, scores, read_design(scores, labeled.patients)
        )
    followed = samples.take(samples.find_first_samples(samples.has_follow_up))
    follow_up = followed.outcome.follow_up
    if follow_up is not None and followed.scores.ndim == 1 and follow_up["event"].any():
        event, time = follow_up["event"].to_numpy() == 1, follow_up["time"].to_numpy()
        follow_up_target = SurvivalTarget(event, time, horizon)
        data["survival"] = OutcomeData(
            followed, follow_up_target, followed.scores, read_design(time)
        )
    return data


def _find_survival_groups(
    samples: ScoredSamples, settings: PredictionSettings
) -> dict[str, np.ndarray]:
    """Mark the patients to compare by call: all, and those with a label of neither class."""
    if samples.outcome.follow_up is None or samples.scores.ndim > 1:
        return {}
    groups = {"all": np.ones(len(samples), dtype=bool)}
    if samples.outcome.task == "binary" and settings.event_within is None:
        is_labeled = (samples.outcome.observed != UNKNOWN_LABEL).to_numpy()
        groups["intermediate"] = is_labeled & ~samples.has_class
    groups = {n: samples.find_first_samples(m & samples.has_follow_up) for n, m in groups.items()}
    return {name: mask for name, mask in groups.items() if mask.any()}


def select_characteristics(samples: ScoredSamples, settings: PredictionSettings) -> pd.DataFrame:
    """Select the outcomes, the covariates and the standard factors of the patients."""
    outcome, clinical = samples.outcome, samples.clinical
    covariates = [io.find_column(clinical, name) for name in dict.fromkeys(settings.covariates)]
    columns: dict[str, Any] = {}
    if outcome.task != "survival":
        labels = pd.Series(outcome.display_labels, clinical.index)
        columns[outcome.name] = labels.where(labels != UNKNOWN_LABEL)
    if outcome.follow_up is not None:
        unit = f" ({settings.time_unit})" if settings.time_unit else ""
        columns[f"Follow-up time{unit}"] = outcome.follow_up["time"]
        columns["Status"] = outcome.follow_up["event"].map({0: "censored", 1: "event"})
    excluded = [*settings.outcome_columns, outcome.name, *covariates]
    factors = select_standard_factors(clinical, excluded)
    table = pd.concat([pd.DataFrame(columns), clinical[covariates], factors], axis=1)
    return table.loc[:, ~table.columns.duplicated()]


def compare_signatures(first: ScoredSamples, second: ScoredSamples) -> dict[str, MetricEstimate]:
    """Estimate the first signature's AUC and C-index minus the second's, on the same samples."""
    differences = {}
    first_data, second_data = (collect_outcome_data(samples, None) for samples in (first, second))
    for kind in filter(second_data.__contains__, first_data):
        data, metric = first_data[kind], first_data[kind].target.primary_metric
        value, influence = data.estimate_influences()[metric]
        other_value, other_influence = second_data[kind].estimate_influences()[metric]
        if math.isfinite(difference := value - other_value):
            variance = float(np.square(influence - other_influence).sum())
            trial_count = data.target.count_trials(metric, data.design.groups)
            if trial_count < _MIN_TRIAL_COUNT or variance < _MIN_VARIANCE:
                # A tiny class, or equal rankings, would otherwise get all the weight in a pool.
                # The floor is the effect of one patient whom only one signature ranks correctly.
                variance = max(variance, (0.5 / trial_count) ** 2)
            inference = infer_difference(difference, variance)
            differences[metric] = data.add_variance(metric, inference, variance)
    return differences


def choose_primary_metric(task: str, available: Container[str]) -> str | None:
    """Choose the metric of the verdict: that of the signature's own target, if it is available."""
    preferred = ("c_index", "auc") if task == "survival" else ("auc", "c_index")
    return next((name for name in preferred if name in available), None)


def _name_metric(kind: str, name: str) -> str:
    return "horizon_auc" if (kind, name) == ("survival", "auc") else name


def _check_horizon(
    cohort: ScoredCohort, samples: ScoredSamples, settings: PredictionSettings
) -> tuple[float | None, list[Note]]:
    """Return the horizon if the follow-up allows estimates at it, or else a note on why not."""
    data = collect_outcome_data(samples, None).get("survival")
    if cohort.horizon is None or data is None:
        return cohort.horizon, []
    assert isinstance(data.target, SurvivalTarget)
    try:
        check_horizon(data.target.event, data.target.time, cohort.horizon)
    except InputError as error:
        if settings.horizon is not None and cohort.task == "survival":
            raise
        text = f"There are no estimates at the horizon. {error} See --horizon and --time-unit."
        return None, [Note(text)]
    return cohort.horizon, []


def _estimate_metrics(
    data: OutcomeData, has_threshold: bool
) -> Iterator[tuple[str, MetricEstimate]]:
    arguments = data.target, data.scores, data.samples.codes, data.design
    variances = estimate_independent_variances(*arguments)
    for name, inference in evaluate_independent(*arguments).items():
        if has_threshold or name.endswith(("auc", "c_index")):
            yield name, data.add_variance(name, inference, variances[name][1])


def _compare_groups(
    samples: ScoredSamples, covariates: list[str], horizon: float | None
) -> GroupSurvival:
    assert samples.outcome.follow_up is not None
    return compare_risk_groups(
        samples.outcome.follow_up,
        samples.scores,
        samples.codes == 1,
        covariates=samples.clinical[covariates] if covariates else None,
        horizon=horizon,
    )


def _estimate_hazard_ratios(data: OutcomeData, groups: GroupSurvival) -> dict[str, MetricEstimate]:
    """Complete the hazard ratios with the variances of their Cox models."""
    estimates = {}
    by_call = None
    if groups.hazard_ratio is not None:
        bounds = groups.ci_low or 0.0, groups.ci_high or math.inf
        by_call = Inference(groups.hazard_ratio, *bounds, groups.logrank_p)
    for name, ratio, values in (
        ("hazard_ratio", by_call, data.samples.codes),
        ("hazard_ratio_per_sd", groups.hazard_ratio_per_sd, data.scores),
    ):
        if ratio is not None:
            error = survival.fit_hazard_ratio(data.target, values, per_sd=ratio is not by_call)[1]
            estimates[name] = data.add_variance(name, ratio, (ratio.estimate * error) ** 2)
    return estimates


def _assess_calibration(data: dict[str, OutcomeData], task: str) -> Calibration | None:
    """Assess the probabilities against the kind of outcome that they predict."""
    subset = data.get("survival" if task == "survival" else "classes")
    if subset is None or (probabilities := subset.samples.probabilities) is None:
        return None
    if isinstance(subset.target, SurvivalTarget) and subset.target.horizon is None:
        return None
    return assess_calibration(subset.target, probabilities, groups=subset.design)


def _summarize_performance(
    data: dict[str, OutcomeData],
    metrics: dict[str, MetricEstimate],
    calibration: Calibration | None,
    task: str,
) -> ValidatedPerformance | None:
    sizes: dict[str, Any] = {}
    if task == "survival" and "survival" in data:
        names = {"c_index": "c_index", "uno_c_index": "uno_c_index", "auc": "horizon_auc"}
        estimates = {name: metrics[key] for name, key in names.items() if key in metrics}
        performance = summarize_estimates(estimates, calibration=calibration)
    elif "classes" in data:
        samples = data["classes"].samples
        matrix = np.zeros((len(samples.outcome.class_names),) * 2, dtype=int)
        np.add.at(matrix, (samples.outcome.codes, samples.codes), 1)
        performance = summarize_estimates(
            {name: metrics[name] for name in METRICS if name in metrics},
            confusion_matrix=matrix,
            calibration=calibration,
            equivocal_share=float(samples.calls["equivocal"].mean()),
        )
        if len(matrix) == 2:
            sizes = dict(
                zip(("n_negative", "n_positive"), matrix.sum(axis=1).tolist(), strict=True)
            )
    else:
        return None
    return ValidatedPerformance(**msgspec.structs.asdict(performance), **sizes)


def _describe_classes(samples: ScoredSamples) -> ValidatedClasses:
    outcome = samples.outcome
    counts = {name: int(np.sum(outcome.codes == i)) for i, name in enumerate(outcome.class_names)}
    negative, positive = outcome.class_names if outcome.task == "binary" else (None, None)
    return ValidatedClasses(
        target=outcome.name, negative=negative, positive=positive, counts=counts
    )


def _count_flow(exclusions: dict[str, np.ndarray], remaining_count: int) -> list[FlowStep]:
    flow = []
    for reason, mask in exclusions.items():
        if count := int(mask.sum()):
            remaining_count -= count
            flow.append(
                FlowStep(reason=reason, sample_count=count, remaining_count=remaining_count)
            )
    return flow


def _describe_exclusions(exclusions: dict[str, np.ndarray]) -> list[Note]:
    counts = [f"{mask.sum():,} ({reason})" for reason, mask in exclusions.items() if mask.any()]
    return [Note(f"Samples left out of the estimates: {', '.join(counts)}.")] if counts else []
