"""Weights and selection frequencies of genes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.utils.validation import check_is_fitted

from .._base.components import get_fitted_components
from .._parameters import check_number
from ..exceptions import InputError
from ._display import BLUE, ORANGE, Display, label_rows


@dataclass(eq=False)
class GeneWeightsDisplay(Display):
    """Largest gene weights, beside the share of folds that selected each gene.

    Parameters
    ----------
    weights : Series
        By gene, from the top down.
    frequency : Series, optional
        Each gene's selection frequency, from 0 to 1.
    max_features : int
        Number of genes to show.
    """

    weights: pd.Series
    frequency: pd.Series | None = None
    max_features: int = 30

    @classmethod
    def from_weights(
        cls,
        weights: pd.Series,
        *,
        frequency: pd.Series | None = None,
        max_features: int = 30,
        ax: Axes | None = None,
    ) -> Self:
        """Draw weights by gene name. `frequency` is an evaluation's ``selection_frequency``."""
        check_number("max_features", max_features, low=1, integer=True)
        ranked = pd.Series(weights).sort_values(key=np.abs, ascending=False, kind="stable")
        if ranked.empty:
            raise InputError("weights is empty.")
        return cls(ranked, frequency, max_features).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        frequency: pd.Series | None = None,
        max_features: int = 30,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the genes of a fitted selector, alone or in a pipeline or a search."""
        check_is_fitted(estimator)
        selector = get_fitted_components(estimator).selector or estimator
        if not hasattr(selector, "importances_"):
            raise InputError(f"{type(selector).__name__} has no importances_; use from_weights.")
        weights = pd.Series(selector.importances_, selector.selected_features_)
        return cls.from_weights(weights, frequency=frequency, max_features=max_features, ax=ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 6.4, 1 + 0.22 * min(len(self.weights), self.max_features)

    def _draw_axes(self, ax: Axes) -> None:
        shown = self.weights.iloc[: self.max_features]
        rows = np.arange(len(shown))
        weight_ax = ax
        if self.frequency is not None:
            ax.set(xticks=[], yticks=[])
            ax.set_axis_off()
            weight_ax = ax.inset_axes((0, 0, 0.54, 1))
            frequency_ax = ax.inset_axes((0.6, 0, 0.4, 1))
            frequency_ax.barh(rows, self.frequency.reindex(shown.index, fill_value=0), color=ORANGE)
            label_rows(frequency_ax, [""] * len(shown))
            frequency_ax.set(xlim=(0, 1), xlabel="Selection frequency")
            frequency_ax.xaxis.set_major_formatter(PercentFormatter(1))
            for panel in (weight_ax, frequency_ax):
                panel.spines[["top", "right"]].set_visible(False)
        weight_ax.barh(rows, shown, color=BLUE)
        label_rows(weight_ax, list(shown.index), fontsize="small")
        is_truncated = len(shown) < len(self.weights)
        weight_ax.set_xlabel(
            f"Weight (top {len(shown)} of {len(self.weights)})" if is_truncated else "Weight"
        )
