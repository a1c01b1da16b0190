"""Results of validating several signatures on several cohorts."""

from ..model_selection import PooledEstimate
from .common import Bounds, Characteristic, Result
from .prediction import Conclusion, MetricEstimate


class HeadlineEstimates(Result, frozen=True, kw_only=True):
    """Main estimates of a signature, in one cohort or pooled.

    ``auc`` is that of the classes or, without classes, that at the horizon. ``hazard_ratio``
    compares the positive or high-risk calls with the others. ``ci_low`` and ``ci_high`` belong to
    the estimate named ``ci_metric``: the hazard ratio if there is one, and otherwise the AUC or the
    C-index. ``intervals`` has every 95% CI.
    """

    n: int
    auc: float | None
    c_index: float | None
    hazard_ratio: float | None
    ci_metric: str | None
    ci_low: float | None
    ci_high: float | None
    intervals: dict[str, Bounds]


class CohortMetrics(HeadlineEstimates, frozen=True, kw_only=True):
    """Estimates of one signature in one cohort."""

    conclusion: Conclusion
    n_validated: int
    n_not_new: int
    n_events: int | None
    overlap_checked: bool
    balanced_accuracy: float | None = None
    accuracy: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    brier_score: float | None = None
    calibration_slope: float | None = None
    horizon: float | None = None
    metrics: dict[str, MetricEstimate]
    missing: list[str]
    notes: list[str]


class PooledMetrics(HeadlineEstimates, frozen=True, kw_only=True):
    """Random-effects estimates of one signature; ``i_squared`` is that of ``ci_metric``."""

    i_squared: float | None
    metrics: dict[str, PooledEstimate]


class PairedDifference(Result, frozen=True, kw_only=True):
    """Metric of the first signature minus that of another, on the same patients.

    ``p_adjusted`` is the pooled p-value after Holm's adjustment over the other signatures.
    """

    cohorts: dict[str, MetricEstimate]
    pooled: PooledEstimate
    p_adjusted: float


class SignatureResults(Result, frozen=True, kw_only=True):
    """Validation of one signature; ``failures`` has the cause for each cohort that failed."""

    task: str
    n_features: int
    weight_column: str | None = None
    conclusion: Conclusion
    primary_metric: str | None
    cohorts: dict[str, CohortMetrics]
    pooled: PooledMetrics
    differences: dict[str, PairedDifference]
    failures: dict[str, str]


class Agreement(Result, frozen=True, kw_only=True):
    """Agreement of the signatures' calls in one cohort, and the accuracy of their majority."""

    n: int
    n_unanimous: int
    n_tied: int
    accuracy: float | None
    unanimous_accuracy: float | None


class CohortResults(Result, frozen=True, kw_only=True):
    """Description of one cohort, or the ``error`` for which no signature was validated on it."""

    error: str | None = None
    n_samples: int | None = None
    n_shared: dict[str, int] | None = None
    characteristics: list[Characteristic] | None = None
    consensus: Agreement | None = None


class ValidationResults(Result, frozen=True, kw_only=True):
    """Contents of ``results.json``, apart from the verdict's sentence."""

    signatures: dict[str, SignatureResults]
    cohorts: dict[str, CohortResults]
    version: str
