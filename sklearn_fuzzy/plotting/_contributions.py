"""Contributions of the features to one sample's score."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from .._base.components import get_fitted_components
from .._parameters import check_number
from ..exceptions import InputError
from ._display import BLUE, GRAY, VERMILION, Display, add_legend, format_label, label_rows


@dataclass(eq=False)
class ContributionDisplay(Display):
    """Contribution of each gene to one sample's score, for a class or against it.

    Parameters
    ----------
    contributions : Series
        By gene, from the top down.
    label : str
        Class that a positive contribution favors.
    max_features : int
        Number of genes to show. One more bar holds the sum of the others.
    """

    contributions: pd.Series
    label: str = "the class"
    max_features: int = 20

    @classmethod
    def from_contributions(
        cls,
        contributions: pd.Series,
        *,
        label: Any = "the class",
        max_features: int = 20,
        ax: Axes | None = None,
    ) -> Self:
        """Draw one row of `sklearn_fuzzy.LAMDA.explain`, largest first."""
        check_number("max_features", max_features, low=1, integer=True)
        ranked = pd.Series(contributions).sort_values(key=np.abs, ascending=False, kind="stable")
        if ranked.empty:
            raise InputError("contributions is empty.")
        return cls(ranked, str(label), max_features).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        pos_label: Any = None,
        max_features: int = 20,
        ax: Axes | None = None,
    ) -> Self:
        """Explain the one row of ``X`` by a LAMDA, alone or ending a pipeline or search.

        ``pos_label`` is the class to explain, by default the predicted one.
        """
        if len(X) != 1:
            raise InputError(f"X must have one row, the sample to explain; it has {len(X)}.")
        components = get_fitted_components(estimator)
        estimator, X = components.predictor, components.transform(X)
        if not hasattr(estimator, "explain"):
            raise InputError(f"{type(estimator).__name__} has no contributions; use LAMDA.")
        label = estimator.predict(X).tolist()[0] if pos_label is None else pos_label
        contributions = estimator.explain(X, pos_label=label).iloc[0]
        return cls.from_contributions(contributions, label=label, max_features=max_features, ax=ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 6.4, 1.4 + 0.22 * min(len(self.contributions), self.max_features + 1)

    def _draw_axes(self, ax: Axes) -> None:
        shown = self.contributions.iloc[: self.max_features]
        names, widths = list(shown.index), list(shown)
        if len(rest := self.contributions.iloc[self.max_features :]):
            names, widths = [*names, f"{len(rest)} more"], [*widths, rest.sum()]
        ax.barh(range(len(names)), widths, color=[VERMILION if w > 0 else BLUE for w in widths])
        ax.axvline(0, color=GRAY, linewidth=0.8)
        label_rows(ax, names, fontsize="small")
        ax.set_xlabel("Contribution to the log-odds of the score")
        label = format_label(self.label)
        add_legend(
            ax,
            [Patch(color=BLUE), Patch(color=VERMILION)],
            [f"Against {label}", f"For {label}"],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
        )
