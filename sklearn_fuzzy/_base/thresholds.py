"""Comparison of scores with a threshold, shared by the estimators, the folds and the rules."""

from typing import Any

import numpy as np


def exceeds_threshold(scores: np.ndarray, threshold: Any, *, strict: bool) -> np.ndarray:
    """Return which scores are called positive; a tie is positive unless ``strict``."""
    return scores > threshold if strict else scores >= threshold


def compute_risk_threshold(training_scores: np.ndarray) -> float:
    """Compute the risk score above which a patient is called high risk."""
    return float(np.nanmedian(training_scores))
