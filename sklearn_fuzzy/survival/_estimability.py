"""Detection of the terms of a Cox or logistic model that have no finite estimate.

Both likelihoods increase with ``differences @ coefficients`` in every row of a matrix of
differences. They have no maximum if some coefficients make a row positive and none negative.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .._base.survival_metrics import split_strata


class Estimability(NamedTuple):
    """Masks of terms, and of the rows of differences.

    `distinct` terms do not follow from earlier terms, and `finite` ones also have an estimate.
    The `fitted` terms and `binding` rows give the model that remains when the other coefficients
    tend to infinity.
    """

    distinct: np.ndarray
    finite: np.ndarray
    fitted: np.ndarray
    binding: np.ndarray


def assess_estimability(differences: np.ndarray) -> Estimability:
    """Classify the terms of `differences`, of shape (n_comparisons, n_terms)."""
    differences = differences / np.abs(differences).max(axis=0, initial=np.finfo(float).tiny)
    distinct = _find_independent_columns(differences)
    unique_rows, row_index = np.unique(differences, axis=0, return_inverse=True)
    binding = ~_find_separable_rows(unique_rows)[row_index.ravel()]
    remaining = differences[binding] * distinct
    fitted = _find_independent_columns(remaining)
    ranks = [_compute_rank(np.delete(remaining, term, axis=1)) for term in range(len(fitted))]
    return Estimability(distinct, np.array(ranks) < fitted.sum(), fitted, binding)


def list_comparisons(event: np.ndarray, time: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """List O(n) pairs of an event and a patient then at risk that imply all other such pairs."""
    pairs = []
    for rows in split_strata(strata, len(time)):
        events = rows[event[rows]]
        event_times, first = np.unique(time[events], return_index=True)
        anchors = events[first]  # One event represents each event time.
        at_risk = rows[time[rows] >= event_times.min(initial=np.inf)]
        latest = anchors[np.searchsorted(event_times, time[at_risk], side="right") - 1]
        pairs += [(anchors[:-1], anchors[1:]), (latest, at_risk), (events, latest[event[at_risk]])]
    return np.hstack(pairs)


def _find_separable_rows(differences: np.ndarray) -> np.ndarray:
    """Find the rows that some coefficients make positive while they make no row negative."""
    # Each program has one variable per term. A solution found stays feasible when it is added to
    # the next with a large factor, so the rows that it separates need no constraint any more.
    separable = np.zeros(len(differences), dtype=bool)
    while len(remaining := differences[~separable]):
        constraints = sparse.csr_matrix(-remaining)
        result = linprog(
            -remaining.sum(axis=0), constraints, np.zeros(len(remaining)), bounds=(-1, 1)
        )
        if not result.success or not (positive := remaining @ result.x > 1e-7).any():
            break
        separable[~separable] = positive
    return separable


def _compute_rank(matrix: np.ndarray) -> int:
    return int(np.linalg.matrix_rank(matrix, tol=1e-7)) if matrix.size else 0


def _find_independent_columns(matrix: np.ndarray) -> np.ndarray:
    """Find the columns that are not linear combinations of earlier columns."""
    return np.diff([_compute_rank(matrix[:, :count]) for count in range(matrix.shape[1] + 1)]) > 0
