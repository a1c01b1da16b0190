"""P-values from control runs, and confidence intervals that agree with them."""

import math
from dataclasses import dataclass, field

import numpy as np

from .._base.metrics import NORMAL_QUANTILE, Inference
from .._parameters import check_option
from .._settings.outcome import SIGNIFICANCE_LEVEL
from ._evaluation import Evaluation

# Statistics that differ only by the order of a sum are ties.
_TIE_TOLERANCE = 1e-12
# Distance of a moved bound from the null value, as a fraction of the estimate's distance.
_BOUND_MARGIN = 0.02


@dataclass(frozen=True, eq=False)
class NullComparison:
    """Statistics of a real result beside those of its controls.

    Attributes
    ----------
    observed : dict of str to float
        Statistics of the real result: the metrics of an `Evaluation`, and any others requested.
    null : dict of str to ndarray of shape (n_controls,)
        Statistics of the controls.
    evaluation : Evaluation
        Real result.
    standard_errors : dict of str to ndarray of shape (1 + n_controls,)
        For statistics that were given with a standard error: that of the real result, and then
        those of the controls.
    n_distinct : int or None
        Distinct assignments of the outcomes that the design allows, in a permutation test.
    n_unchanged : int
        Permutations that grouped the samples as the true outcomes do. They count as ties.
    n_repeats : int or None
        Repeats of the folds in each control, if they are fewer than in ``evaluation``.
    """

    observed: dict[str, float]
    null: dict[str, np.ndarray]
    evaluation: Evaluation = field(repr=False)
    standard_errors: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    n_distinct: int | None = field(default=None, repr=False)
    n_unchanged: int = field(default=0, repr=False)
    n_repeats: int | None = field(default=None, repr=False)

    @property
    def p_values(self) -> dict[str, float]:
        """Proportion of all runs, the real one included, with a statistic at least as high.

        A statistic that has a standard error is divided by it first.
        """
        return {name: self._compute_p_value(self._compute_pivots(name, 0.0)) for name in self.null}

    @property
    def min_p_value(self) -> float:
        """Smallest p-value that these controls could have given."""
        return (1 + self.n_unchanged) / (1 + len(next(iter(self.null.values()))))

    def infer(self, name: str, alternative: str = "greater") -> Inference:
        """Return a statistic with a 95% CI and a p-value that agree.

        The CI excludes the null value if and only if ``p <= 0.05``. The null value is the chance
        level of a metric that has one, 0 for a statistic with a standard error, and otherwise
        the mean of the controls. With fewer than 19 controls there is no test at 0.05, and the
        CI does not depend on ``p``.

        Controls with fewer repeats than the real result vary more than it does. For a metric,
        their spread is first scaled to match, so ``p`` can be below the entry of ``p_values``.

        Parameters
        ----------
        name : str
            Metric or statistic.
        alternative : {"greater", "two-sided"}, default="greater"
            With "greater", an estimate at or below the null value is never significant. Use
            "two-sided" where either direction is a finding, as for a log hazard ratio.

        Returns
        -------
        Inference
            ``estimate``, ``ci_low``, ``ci_high`` and ``p``.
        """
        check_option("name", name, list(self.null))
        check_option("alternative", alternative, ["greater", "two-sided"])
        estimate, null_value = self.observed[name], self._get_null_value(name)
        pivots = self._compute_pivots(name, null_value)
        if np.isnan(pivots[0]):
            return Inference(estimate, math.nan, math.nan, 1.0)
        if self.n_repeats is not None and name in self.evaluation.metrics:
            scale = math.sqrt(self.evaluation.compute_variance_ratio(name, self.n_repeats))
            pivots[1:] = scale * pivots[1:] + (1 - scale) * np.nanmean(pivots[1:])
        low, high = self._estimate_interval(name, pivots[1:])
        is_two_sided = alternative == "two-sided"
        pivots = np.abs(pivots) if is_two_sided else pivots
        p = self._compute_p_value(pivots)
        p = p if pivots[0] > _TIE_TOLERANCE else max(p, 0.5)

        is_significant, is_testable = p <= SIGNIFICANCE_LEVEL, 1 / len(pivots) <= SIGNIFICANCE_LEVEL
        if is_testable and is_significant == (low <= null_value <= high):
            # The test decides on the null value alone, so the bound moves no further than past it.
            margin = _BOUND_MARGIN * (estimate - null_value)
            bound = null_value + (margin if is_significant else -margin)
            low, high = (bound, high) if estimate > null_value else (low, bound)
        return Inference(estimate, low, high, p)

    def _get_null_value(self, name: str) -> float:
        if name in self.standard_errors:
            return 0.0
        chance_levels = self.evaluation.target.chance_levels
        return chance_levels[name] if name in chance_levels else float(np.nanmean(self.null[name]))

    def _compute_pivots(self, name: str, null_value: float) -> np.ndarray:
        """Compute the pivot of the real result, followed by those of the controls."""
        differences = np.append(self.observed[name], self.null[name]) - null_value
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(differences == 0, 0, differences / self.standard_errors.get(name, 1))

    def _compute_p_value(self, pivots: np.ndarray) -> float:
        # A control whose statistic is undefined (NaN) counts against the real result.
        exceedance_count = np.sum(~(pivots[1:] < pivots[0] - _TIE_TOLERANCE))
        return max(float((1 + exceedance_count) / len(pivots)), self.min_p_value)

    def _estimate_interval(self, name: str, null_pivots: np.ndarray) -> tuple[float, float]:
        """Estimate the CI before it is reconciled with the test."""
        if name in self.evaluation.metrics:
            return self.evaluation.intervals[name]
        finite = null_pivots[np.isfinite(null_pivots)]
        scale = float(np.sqrt(np.mean(finite**2))) if len(finite) else math.inf
        if name in self.standard_errors:
            # Dependence between the folds makes the true error larger than the textbook one.
            scale = max(scale, 1) * float(self.standard_errors[name][0])
        radius = NORMAL_QUANTILE * scale
        return self.observed[name] - radius, self.observed[name] + radius
