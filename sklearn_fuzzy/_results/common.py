"""Result types that studies, predictions and validations share."""

from typing import NamedTuple

import msgspec

from .._base.metrics import Inference

Bounds = tuple[float, float]


class Estimate(NamedTuple):
    """Point estimate with the bounds of its 95% CI."""

    estimate: float | None
    ci_low: float | None = None
    ci_high: float | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Base of the results. A field that has its default is left out of the JSON file."""


class Performance(Result, frozen=True, kw_only=True):
    """Discrimination and calibration of one model, with the metrics that its target has."""

    c_index: float | None = None
    uno_c_index: float | None = None
    auc: float | None = None
    balanced_accuracy: float | None = None
    accuracy: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    intervals: dict[str, Bounds]
    geometric_mean: float | None = None
    confusion: dict[str, float] | None = None
    confusion_matrix: list[list[float]] | None = None
    equivocal_share: float | None = None
    brier_score: float | None = None
    calibration_slope: float | None = None

    def get_estimate(self, metric: str) -> Estimate:
        """Return a metric with its CI."""
        return Estimate(getattr(self, metric), *self.intervals.get(metric, ()))


class Characteristic(Result, frozen=True, kw_only=True):
    """Row of the table of patient characteristics, with one summary for each group."""

    name: str
    summaries: dict[str, str]


class CoxTerm(Result, frozen=True, kw_only=True):
    """Term of a Cox model; its estimates are None if ``note`` says why."""

    term: str
    hazard_ratio: float | None
    ci_low: float | None
    ci_high: float | None
    p: float | None
    note: str | None


class MultivariableModel(Result, frozen=True, kw_only=True):
    """Cox model of the call, which is the first term, and the covariates."""

    n: int
    n_events: int
    n_missing: int
    concordance: float | None
    terms: list[CoxTerm]


class TextbookTest(Result, frozen=True, kw_only=True):
    """CI and p-value that treat cross-validated calls as independent, and so are optimistic."""

    ci_low: float | None
    ci_high: float | None
    logrank_p: float | None


class GroupSurvival(Result, frozen=True, kw_only=True):
    """Survival of the positive or high-risk calls against the others.

    The fields up to ``note`` are those of `sklearn_fuzzy.survival.SurvivalComparison`.
    """

    n: int
    n_events: int
    n_high_risk: int
    n_missing: int
    horizon: float | None
    hazard_ratio: float | None
    ci_low: float | None
    ci_high: float | None
    mantel_cox_ratio: float | None
    mantel_cox_low: float | None
    mantel_cox_high: float | None
    logrank_statistic: float | None
    logrank_p: float | None
    wilcoxon_p: float | None
    note: str | None
    textbook: TextbookTest | None = None
    variance_scale: float | None = None
    concordance: float | None = None
    hazard_ratio_per_sd: Inference | None = None
    proportional_hazards_p: float | None = None
    to_horizon: "GroupSurvival | None" = None
    multivariable: MultivariableModel | None = None

    @property
    def ratio(self) -> Estimate:
        """Cox hazard ratio with its CI."""
        return Estimate(self.hazard_ratio, self.ci_low, self.ci_high)
