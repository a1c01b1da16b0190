"""Class offsets that balance the recalls of unequal classes, from out-of-fold scores."""

import numpy as np

# Classes that are more alike in size, or in out-of-fold recall, keep their scores.
_MIN_SIZE_RATIO, _MIN_RECALL_GAP = 3.0, 0.15
# A fold trains on four fifths of the small class, and so is more biased than the refit.
_REFIT_SHARE = 0.8
_MIN_SCORE = 1e-12


def estimate_class_offsets(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Estimate the terms to add to the log ``scores`` (n_samples, n_classes); none is above 0.

    Features are selected partly for the noise of a small class, so its new samples fall short
    of its prototype and are called as the large class. The offsets put each boundary halfway
    between the out-of-fold medians of two classes, by least squares over the pairs.
    """
    class_count = scores.shape[1]
    scored = ~np.isnan(scores[:, 0])
    codes, logs = codes[scored], np.log(np.maximum(scores[scored], _MIN_SCORE))
    sizes = np.bincount(codes, minlength=class_count)
    if sizes.min() < 2 or sizes.max() < _MIN_SIZE_RATIO * sizes.min():
        return np.zeros(class_count)
    if np.ptp(np.bincount(codes, logs.argmax(axis=1) == codes) / sizes) < _MIN_RECALL_GAP:
        return np.zeros(class_count)
    ratios = np.take_along_axis(logs, codes[:, None], axis=1) - logs
    margins = np.array([np.median(ratios[codes == code], axis=0) for code in range(class_count)])
    # The estimate is noisy, so it is phased in as the classes grow more unequal.
    strength = _REFIT_SHARE * (1 - _MIN_SIZE_RATIO * sizes.min() / sizes.max())
    offsets = strength * (margins.T - margins).mean(axis=1) / 2
    return offsets - offsets.max()


def apply_class_offsets(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Convert ``scores`` to those of a LAMDA whose ``class_offsets_`` gained ``offsets``."""
    shifted = scores * np.exp(offsets)
    return shifted / shifted.sum(axis=1, keepdims=True)
