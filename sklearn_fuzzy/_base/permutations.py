"""Permutations of the outcome that follow the study design."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from .design import StudyDesign
from .folds import Split


class Permutation(NamedTuple):
    """Permuted data set: sample ``i`` pairs ``feature_rows[i]`` with ``outcome_rows[i]``.

    ``feature_rows`` holds every row once. ``outcome_rows`` is sorted, and differs from
    ``arange(n_samples)`` only where patients of unequal sample counts were exchanged.
    """

    feature_rows: np.ndarray
    outcome_rows: np.ndarray

    def map_splits(self, splits: list[Split]) -> list[Split]:
        """Put each sample in the folds of its outcome, which keeps the folds stratified."""
        if np.array_equal(self.outcome_rows, np.arange(len(self.outcome_rows))):
            return splits
        return [(self._map_rows(train), self._map_rows(test)) for train, test in splits]

    def _map_rows(self, rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.outcome_rows, rows))


class PermutationScheme:
    """Exchanges of outcomes that leave the design unchanged under the null hypothesis.

    Outcomes never leave their stratum. A patient whose outcomes differ, such as a tumor and its
    normal tissue, has them permuted within the patient. The other patients exchange their
    outcomes whole, whatever their sample counts.

    Parameters
    ----------
    outcomes : ndarray of shape (n_samples,)
        Integer codes, equal for equal outcomes.
    design : StudyDesign
        Patients and strata.
    """

    def __init__(self, outcomes: np.ndarray, design: StudyDesign) -> None:
        self._outcomes = outcomes
        # A cell is the rows of one patient in one stratum.
        cells: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        patients, strata = design.patients.tolist(), design.stratum_codes.tolist()
        for row in np.lexsort((strata, patients)).tolist():
            cells[patients[row]][strata[row]].append(row)

        # A block lists units that are exchangeable, and a unit lists its cells.
        self._blocks: list[list[list[list[int]]]] = []
        between: dict[tuple, list[list[list[int]]]] = defaultdict(list)
        for patient_cells in cells.values():
            unit = list(patient_cells.values())
            if len({outcomes[row] for cell in unit for row in cell}) == 1:
                between[tuple(patient_cells)].append(unit)
                continue
            self._blocks += [[[[row]] for row in cell] for cell in unit if len(cell) > 1]
            if len(unit) > 1:
                # Samples in different strata cannot be exchanged, but such patients can.
                between[tuple(zip(patient_cells, map(len, unit), strict=True))].append(unit)
        self._blocks += between.values()

    def count_distinct(self) -> int:
        """Count the distinct assignments of the outcomes to the samples."""
        total = 1
        for block in self._blocks:
            remaining = len(block)
            for count in Counter(map(self._get_unit_outcomes, block)).values():
                total *= math.comb(remaining, count)
                remaining -= count
        return total

    def draw_permutations(self, count: int, random: np.random.RandomState) -> list[Permutation]:
        """Draw ``count`` permutations, independently and uniformly."""
        # sources[k, row] is the row whose outcome the features of `row` get in permutation k.
        sources = np.tile(np.arange(len(self._outcomes)), (count, 1))
        for block in self._blocks:
            cells = [cell for unit in block for cell in unit]
            rows, sizes = np.concatenate(cells), np.array([len(cell) for cell in cells])
            starts = np.cumsum(sizes) - sizes
            row_cells = np.repeat(np.arange(len(cells)), sizes)
            offsets = np.arange(len(rows)) - starts[row_cells]
            unit_cells = np.arange(len(cells)).reshape(len(block), -1)
            for source in sources:
                donors = unit_cells[np.argsort(random.permutation(len(block)))].ravel()[row_cells]
                # A patient with more samples than the donor cycles through the donor's.
                source[rows] = source[rows[starts[donors] + offsets % sizes[donors]]]
        orders = np.argsort(sources, axis=1, kind="stable")
        return [
            Permutation(order, source[order]) for order, source in zip(orders, sources, strict=True)
        ]

    def _get_unit_outcomes(self, unit: list[list[int]]) -> tuple:
        return tuple(frozenset(self._outcomes[cell].tolist()) for cell in unit)
