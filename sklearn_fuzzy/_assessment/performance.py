"""Discrimination and calibration of one model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.metrics import Inference
from .._results.common import Estimate, Performance
from ..model_selection import Calibration, Evaluation


def summarize_estimates(
    estimates: Mapping[str, Inference | Estimate],
    *,
    confusion_matrix: np.ndarray | None = None,
    calibration: Calibration | None = None,
    equivocal_share: float | None = None,
) -> Performance:
    """Collect estimates by metric name.

    ``confusion_matrix`` is observed x predicted; of two classes, the positive one is last.
    """
    fields: dict[str, Any] = {name: value.estimate for name, value in estimates.items()}
    if {"sensitivity", "specificity"} <= fields.keys():
        fields["geometric_mean"] = math.sqrt(fields["sensitivity"] * fields["specificity"])
    if confusion_matrix is not None:
        fields["confusion_matrix"] = confusion_matrix.tolist()
        if len(confusion_matrix) == 2:
            counts = confusion_matrix.ravel().tolist()
            fields["confusion"] = dict(zip(("tn", "fp", "fn", "tp"), counts, strict=True))
    if calibration is not None:
        fields["brier_score"] = calibration.brier_score
        slope = calibration.calibration_slope
        fields["calibration_slope"] = math.nan if slope is None else slope  # Written as null.
    fields["intervals"] = {name: (value.ci_low, value.ci_high) for name, value in estimates.items()}
    return Performance(**fields, equivocal_share=equivocal_share)


def get_estimates(evaluation: Evaluation) -> dict[str, Inference | Estimate]:
    """Return each cross-validated metric with its CI."""
    return {
        name: Estimate(value, *evaluation.intervals[name])
        for name, value in evaluation.metrics.items()
    }


def summarize_evaluation(
    evaluation: Evaluation, overrides: Mapping[str, Inference] | None = None, **details: Any
) -> Performance:
    """Summarize a cross-validation; ``overrides`` are estimates with a permutation-based CI."""
    if evaluation.all_scores.ndim == 3:
        details["confusion_matrix"] = evaluation.confusion_matrix.to_numpy()
    return summarize_estimates({**get_estimates(evaluation), **(overrides or {})}, **details)
