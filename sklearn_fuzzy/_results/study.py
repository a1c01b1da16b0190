"""Typed results of a study, as in ``results.json``."""

from typing import Any

from .._base.metrics import Inference
from ..io import ScaleDecision
from ..model_selection import Calibration, PooledEstimate
from ..survival import RegressionTables
from .common import Bounds, Characteristic, GroupSurvival, Performance, Result


class Classes(Result, frozen=True, kw_only=True):
    """Target and the training samples of each class; for survival, of each event status."""

    target: str
    names: list[str]
    counts: list[int]
    negative: str | None = None
    positive: str | None = None
    n_negative: int | None = None
    n_positive: int | None = None


class CrossValidatedPerformance(Performance, frozen=True, kw_only=True):
    """Performance of the signature, with the layout of the outer folds."""

    n_repeats: int
    n_folds: int


class Comparison(Performance, frozen=True, kw_only=True):
    """Performance of another model, and the signature's primary metric minus that model's."""

    title: str
    difference: float
    difference_interval: Bounds
    p: float
    p_adjusted: float
    auc_difference: float | None = None
    c_index_difference: float | None = None


class ControlTest(Result, frozen=True, kw_only=True):
    """Primary metric of the signature beside that of permutations or random signatures."""

    p: float
    auc: float | None = None
    c_index: float | None = None
    null_mean: float
    null_max: float
    min_p: float
    n_permutations: int | None = None
    n_signatures: int | None = None
    size: int | None = None


class RankOnce(Result, frozen=True, kw_only=True):
    """Optimistic accuracy of ranking on all samples, and its range under permutation."""

    held_out: bool
    accuracy: float
    shuffled_accuracy_range: Bounds
    n_shuffles: int


class AddedValue(Result, frozen=True, kw_only=True):
    """Primary metric of the combined model minus that of the clinical model.

    ``p`` is the larger of the permutation and paired p-values, and is None without permutations.
    """

    metric: str
    covariates: list[str]
    difference: float
    difference_interval: Bounds
    p: float | None
    clinical: Performance
    combined: Performance


class ModelSummary(Result, frozen=True, kw_only=True):
    """Steps and chosen settings of the final model."""

    steps: list[str]
    size: int
    exigency: float | None
    threshold: float | None
    zone: Bounds | None


class PanelSize(Result, frozen=True, kw_only=True):
    """Cross-validated primary metric of the procedure at a fixed panel size."""

    size: int
    estimate: float
    ci_low: float
    ci_high: float


class FlowStep(Result, frozen=True, kw_only=True):
    """Samples left out for one reason."""

    reason: str
    sample_count: int
    remaining_count: int


class LeftOutCohorts(Result, frozen=True, kw_only=True):
    """Primary metric of one kind of signature in each left-out cohort, and pooled."""

    features: list[str]
    cohorts: dict[str, Inference]
    pooled: PooledEstimate


class CohortResults(Result, frozen=True, kw_only=True):
    """Results of training on several cohorts and leaving each out in turn."""

    n_samples: dict[str, int]
    signatures: dict[str, list[str]]
    meta: LeftOutCohorts
    combined: LeftOutCohorts | None


class StudyResults(Result, frozen=True, kw_only=True):
    """Every estimate of a study; docs/study.md describes the fields."""

    signal: bool | None
    task: str
    metric: str
    description: str | None
    n_samples: int
    n_patients: int
    n_features: int
    n_input_samples: int
    classes: Classes
    horizon: float | None
    scale: ScaleDecision
    strata: str | None
    repeated_samples: bool
    gene_list_origin: str | None
    signature: list[str]
    model: ModelSummary
    stability: float | None
    held_out: CrossValidatedPerformance
    permutation: ControlTest | None
    random_signatures: ControlTest | None
    rank_once: RankOnce | None
    baselines: dict[str, Comparison]
    added_value: AddedValue | None
    survival: dict[str, GroupSurvival]
    regression: RegressionTables | None
    cohorts: CohortResults | None
    panel_sizes: list[PanelSize]
    flow: list[FlowStep]
    characteristics: list[Characteristic]
    notes: list[str]
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    calibration: dict[str, Calibration]
