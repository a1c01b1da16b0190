"""Results of validating one signature on one cohort."""

from typing import Any, Literal

from .._base.metrics import Inference
from ..model_selection import Calibration
from ..survival import RegressionTables
from .common import Characteristic, GroupSurvival, Performance, Result

Conclusion = Literal["confirmed", "no_evidence", "inverted", "untested"]


class FlowStep(Result, frozen=True, kw_only=True):
    """Number of samples that were left out for one reason, and of those that remained."""

    reason: str
    sample_count: int
    remaining_count: int


class ValidatedClasses(Result, frozen=True, kw_only=True):
    """Name of the target and its classes, as the cohort writes them."""

    target: str
    negative: str | None = None
    positive: str | None = None
    counts: dict[str, int]


class ValidatedPerformance(Performance, frozen=True, kw_only=True):
    """Performance on new patients, with the sizes of the classes if there are two."""

    n_negative: int | None = None
    n_positive: int | None = None


class MetricEstimate(Inference, frozen=True, kw_only=True):
    """Estimate from one cohort, with what pooling needs.

    ``variance`` is on the scale of ``estimate``, and ``n`` counts the patients. ``n_trials`` is
    the number of events, or of patients in the smallest class.
    """

    variance: float
    n: int
    n_trials: int


class PredictionResults(Result, frozen=True, kw_only=True):
    """Contents of ``NAME-results.json``, apart from the verdict's sentence.

    ``validation`` is the performance on the classes or, for a survival signature without them, on
    the follow-up. ``metrics`` has every estimate by name, and ``conclusion`` rests on the one named
    ``primary_metric``.
    """

    conclusion: Conclusion
    task: str
    primary_metric: str | None
    n_samples: int
    n_validated: int
    n_patients: int
    n_not_new: int
    overlap_checked: bool
    classes: ValidatedClasses
    time: str | None
    time_unit: str | None
    horizon: float | None
    validation: ValidatedPerformance | None
    survival: dict[str, GroupSurvival]
    metrics: dict[str, MetricEstimate]
    calibration: Calibration | None
    regression: dict[str, RegressionTables]
    flow: list[FlowStep]
    characteristics: list[Characteristic]
    alignment: str | None
    signature: list[str]
    missing: list[str]
    provenance: dict[str, Any]
    notes: list[str]


def draw_conclusion(ci_low: float, ci_high: float) -> Conclusion:
    """Compare the 95% CI of an AUC or a C-index with chance."""
    if ci_low > 0.5:
        return "confirmed"
    return "inverted" if ci_high < 0.5 else "no_evidence"
