"""Calibration curves and decision curves of predicted probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..exceptions import InputError
from ._display import GRAY, LEGEND_ABOVE, Display, add_legend, format_label, get_line_style


@dataclass(eq=False)
class CalibrationDisplay(Display):
    """Observed against predicted probability, by group of patients.

    Parameters
    ----------
    curves : dict of DataFrame
        For each model or class, one row for each group: ``predicted``, ``observed``, and
        optionally the 95% CI of the latter, ``ci_low`` and ``ci_high``.
    outcome_label : str
        Completes the axis labels "Predicted ..." and "Observed ...".
    """

    curves: dict[str, pd.DataFrame]
    outcome_label: str = "probability"

    @classmethod
    def from_curves(
        cls,
        curves: Mapping[str, Any],
        *,
        outcome_label: str = "probability",
        ax: Axes | None = None,
    ) -> Self:
        """Draw named curves, each a frame or a mapping of columns."""
        tables = {name: pd.DataFrame(curve) for name, curve in curves.items()}
        if not tables or not all({"predicted", "observed"} <= set(t) for t in tables.values()):
            raise InputError("curves needs at least one table with 'predicted' and 'observed'.")
        return cls(tables, outcome_label).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 5.4, 4.6 + 0.2 * (len(self.curves) // 3)

    def _draw_axes(self, ax: Axes) -> None:
        lines, largest = [], 0.0
        for index, curve in enumerate(self.curves.values()):
            columns = curve.reindex(columns=["predicted", "observed", "ci_low", "ci_high"])
            predicted, observed, low, high = values = columns.to_numpy(float).T
            style = get_line_style(index)
            ax.vlines(predicted, low, high, style["color"], linewidth=1, alpha=0.6)
            lines += ax.plot(predicted, observed, marker="os^Dv"[index % 5], ms=4, **style)
            largest = values[np.isfinite(values)].max(initial=largest)
        limit = min(1.0, np.floor(largest * 10 + 1) / 10)
        lines += ax.plot([0, limit], [0, limit], color=GRAY, linewidth=0.8, zorder=1)
        limits, outcome = (-0.02 * limit, 1.02 * limit), format_label(self.outcome_label, 50)
        ax.set(xlim=limits, ylim=limits)
        ax.set(xlabel=f"Predicted {outcome}", ylabel=f"Observed {outcome}")
        labels = [*(format_label(name, 22) for name in self.curves), "Perfect calibration"]
        add_legend(ax, lines, labels, ncols=3, **LEGEND_ABOVE)


@dataclass(eq=False)
class DecisionCurveDisplay(Display):
    """Net benefit of treating the patients above each risk threshold.

    Parameters
    ----------
    thresholds : ndarray of shape (n_thresholds,)
    net_benefits : dict of ndarray of shape (n_thresholds,)
        Net benefit of each model.
    treat_all : ndarray of shape (n_thresholds,)
        Net benefit of treating every patient.
    """

    thresholds: np.ndarray
    net_benefits: dict[str, np.ndarray]
    treat_all: np.ndarray

    @classmethod
    def from_net_benefits(
        cls,
        thresholds: ArrayLike,
        net_benefits: Mapping[str, ArrayLike],
        treat_all: ArrayLike,
        *,
        ax: Axes | None = None,
    ) -> Self:
        """Draw each model's net benefit beside those of treating all patients and none."""
        grid, reference = np.asarray(thresholds, float), np.asarray(treat_all, float)
        curves = {name: np.asarray(curve, float) for name, curve in net_benefits.items()}
        if not grid.size or any(c.shape != grid.shape for c in (reference, *curves.values())):
            raise InputError("net_benefits and treat_all need one value for each threshold.")
        return cls(grid, curves, reference).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 5.4, 4.6 + 0.2 * ((len(self.net_benefits) + 1) // 3)

    def _draw_axes(self, ax: Axes) -> None:
        lines = [
            ax.plot(self.thresholds, curve, zorder=3, **get_line_style(index))[0]
            for index, curve in enumerate(self.net_benefits.values())
        ]
        lines += ax.plot(self.thresholds, self.treat_all, color="#999999", linewidth=1.2)
        lines.append(ax.axhline(0, color="black", linewidth=0.8))
        values = np.array([self.treat_all, *self.net_benefits.values()])
        largest = values[np.isfinite(values)].max(initial=0.01)
        # Net benefit has no lower bound, and only its positive range supports a decision.
        ax.set(xlim=(0, self.thresholds.max()), ylim=(-0.2 * largest, 1.08 * largest))
        ax.set(xlabel="Risk threshold", ylabel="Net benefit")
        labels = [*(format_label(n, 22) for n in self.net_benefits), "Treat all", "Treat none"]
        add_legend(ax, lines, labels, ncols=3, **LEGEND_ABOVE)
