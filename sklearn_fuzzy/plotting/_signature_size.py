"""Error rates of the signature search against the number of genes."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from ._display import (
    GRAY,
    LEGEND_ABOVE,
    MAX_SIZE_TICKS,
    Display,
    add_legend,
    get_line_style,
    set_size_axis,
)


@dataclass(eq=False)
class SignatureSizeDisplay(Display):
    """Error, sensitivity and specificity against signature size.

    These are the search's own estimates, so those at the chosen size are optimistic.

    Parameters
    ----------
    rates : DataFrame
        One row for each size, in increasing order, and one column for each curve.
    best_size : int
        Size to mark.
    """

    rates: pd.DataFrame
    best_size: int

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw a fitted :class:`~sklearn_fuzzy.SignatureCV`, with its other choices held fixed."""
        check_is_fitted(estimator, "cv_results_")
        results = pd.DataFrame(estimator.cv_results_)
        chosen = results.iloc[estimator.best_index_]
        for option in results.filter(["exigency", "membership"]):
            if results[option].nunique() > 1:
                results = results[results[option] == chosen[option]]
        rates = results.set_index("size").filter(["sensitivity", "specificity", "error"])
        return cls(rates.sort_index().dropna(axis=1, how="all"), estimator.best_size_).plot(ax)

    def _draw_axes(self, ax: Axes) -> None:
        sizes = self.rates.index
        markers = "os^" if len(sizes) <= MAX_SIZE_TICKS else [""] * 3
        lines = [
            ax.plot(sizes, rate, marker=markers[i % 3], ms=4, **get_line_style(i))[0]
            for i, (_, rate) in enumerate(self.rates.items())
        ]
        lines.append(ax.axvline(self.best_size, color=GRAY, linewidth=1, linestyle=":"))
        set_size_axis(ax, sizes.to_numpy(), "Signature size")
        ax.set(ylabel="Rate within the search", ylim=(-0.02, 1.02))
        labels = [*self.rates.columns.str.capitalize(), f"Chosen size: {self.best_size}"]
        add_legend(ax, lines, labels, ncols=4, **LEGEND_ABOVE)
