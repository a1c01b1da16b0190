"""Stability of feature selection across folds."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from .._parameters import check_number
from ..exceptions import InputError


def stability_index(signatures: Iterable[Iterable[Hashable]], n_features: int) -> float:
    """Measure the agreement of several selections, beyond chance.

    This is the index of Nogueira, Sechidis and Brown (2018), which allows selections of
    different sizes. Folds share most of their samples, so compare it between methods on the
    same folds, and do not read it as the agreement to expect with another cohort.

    Parameters
    ----------
    signatures : iterable of iterables
        The features of each selection, such as ``Evaluation.signatures``; two or more.
    n_features : int
        The number of features that they were selected from.

    Returns
    -------
    float
        1 for identical selections and about 0 for random ones. NaN if every selection is
        empty or holds every feature, since then nothing was chosen.
    """
    selections = [set(signature) for signature in signatures]
    if len(selections) < 2:
        raise InputError(f"signatures must hold two or more selections; got {len(selections)}.")
    counts = Counter(feature for selection in selections for feature in selection)
    check_number("n_features", n_features, low=max(len(counts), 1), integer=True)
    frequency = np.array(list(counts.values())) / len(selections)
    proportion = counts.total() / len(selections) / n_features
    if proportion in (0, 1):
        return math.nan
    variance = (frequency * (1 - frequency)).sum() * len(selections) / (len(selections) - 1)
    return float(1 - variance / n_features / (proportion * (1 - proportion)))
