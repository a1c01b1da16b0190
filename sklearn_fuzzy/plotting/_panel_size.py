"""Cross-validated performance against the number of features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes

from ..exceptions import InputError
from ._display import (
    BLUE,
    GRAY,
    LEGEND_ABOVE,
    Display,
    add_legend,
    format_label,
    get_line_style,
    set_size_axis,
)

COLUMNS = ["estimate", "ci_low", "ci_high"]


@dataclass(eq=False)
class PanelSizeDisplay(Display):
    """Cross-validated metric with its 95% CI, for panels of each size.

    Parameters
    ----------
    table : DataFrame
        Indexed by increasing size, with ``estimate``, ``ci_low`` and ``ci_high``.
    metric_label : str
        Name of the metric.
    chosen_size : int, optional
        Size to mark.
    references : dict of float
        Metric of other models, drawn as horizontal lines.
    """

    table: pd.DataFrame
    metric_label: str = "AUC"
    chosen_size: int | None = None
    references: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame,
        *,
        metric_label: str = "AUC",
        chosen_size: int | None = None,
        references: Mapping[str, float] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a table that has one row for each panel size."""
        if table.empty or not set(COLUMNS) <= set(table.columns):
            raise InputError(f"table needs at least one row, and the columns {COLUMNS}.")
        return cls(table.sort_index(), metric_label, chosen_size, dict(references or {})).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 6.4, 4.4

    def _draw_axes(self, ax: Axes) -> None:
        sizes = self.table.index.to_numpy()
        estimate, low, high = self.table[COLUMNS].astype(float).to_numpy().T
        ax.vlines(sizes, low, high, BLUE, linewidth=1)
        handles: list[Any] = ax.plot(sizes, estimate, "o-", color=BLUE, ms=5)
        labels = ["Panel, with 95% CI"]
        for index, (name, value) in enumerate(self.references.items(), start=1):
            handles.append(ax.axhline(value, linewidth=1.2, **get_line_style(index)))
            labels.append(format_label(name))
        if self.chosen_size is not None:
            handles.append(ax.axvline(self.chosen_size, color=GRAY, linewidth=1, linestyle=":"))
            labels.append(f"Chosen size: {self.chosen_size}")
        set_size_axis(ax, sizes, "Number of features in the panel")
        ax.set_ylabel(f"Cross-validated {format_label(self.metric_label)}")
        add_legend(ax, handles, labels, ncols=2, **LEGEND_ABOVE)
