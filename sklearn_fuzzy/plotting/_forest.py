"""Forest plot of estimates with their confidence intervals."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from ..exceptions import InputError
from ._display import BLUE, GRAY, VERMILION, Display, format_label, label_rows

Scale = Literal["ratio", "concordance", "difference"]
NULL_VALUES = {"ratio": 1.0, "concordance": 0.5, "difference": 0.0}
DEFAULT_LABELS = {
    "estimate": "Estimate",
    "hazard_ratio": "Hazard ratio",
    "odds_ratio": "Odds ratio",
}
MAX_RATIO = 1000
# Width of a digit in the text columns, in points.
CHARACTER_WIDTH = 5


@dataclass(eq=False)
class ForestDisplay(Display):
    """Forest plot, with the estimates printed beside it.

    Parameters
    ----------
    table : DataFrame
        Indexed by row label, with ``estimate``, ``ci_low`` and ``ci_high``. The optional columns
        ``n`` and ``p`` are printed. A row that is true in ``pooled`` is drawn as a diamond, and
        one that is true in ``heading`` only titles the rows below it. A row without a finite CI
        is marked "not estimable".
    label : str
        Label of the x axis.
    scale : {"ratio", "concordance", "difference"}
        Ratios have a logarithmic axis with a line at 1. AUCs and C-indexes have the line at 0.5,
        and differences at 0.
    """

    table: pd.DataFrame
    label: str = "Hazard ratio"
    scale: Scale = "ratio"

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame,
        *,
        label: str | None = None,
        scale: Scale = "ratio",
        ax: Axes | None = None,
    ) -> Self:
        """Draw a table such as that of :func:`~sklearn_fuzzy.survival.cox_model`.

        The estimates are in a column named ``estimate``, ``hazard_ratio`` or ``odds_ratio``.
        """
        if scale not in NULL_VALUES:
            raise InputError(f"scale must be one of {list(NULL_VALUES)}; got {scale!r}.")
        column = _find_estimate_column(table)
        return cls(table, label or DEFAULT_LABELS[column], scale).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        label_length = max(len(format_label(name)) for name in self.table.index)
        return 7.2 + 0.07 * max(label_length - 20, 0), 1.1 + 0.27 * len(self.table)

    def _draw_axes(self, ax: Axes) -> None:
        columns = [_find_estimate_column(self.table), "ci_low", "ci_high"]
        values = self.table[columns].astype(float).to_numpy()
        is_pooled, is_heading = self._read_flags("pooled"), self._read_flags("heading")
        is_estimable = np.isfinite(values).all(axis=1) & ~is_heading
        if self.scale == "ratio":
            is_estimable &= (values > 0).all(axis=1)
        self._format_axis(ax, values[is_estimable])

        rows = np.flatnonzero(is_estimable & ~is_pooled)
        ax.hlines(rows, values[rows, 1], values[rows, 2], color=BLUE)
        ax.plot(values[rows, 0], rows, "s", color=BLUE, ms=5)
        for row in np.flatnonzero(is_estimable & is_pooled):
            ax.fill(values[row, [1, 0, 2, 0]], row + np.array([0, 0.3, 0, -0.3]), color=VERMILION)
        label_rows(ax, list(self.table.index))
        for row in np.flatnonzero(is_heading):
            ax.texts[int(row) - len(self.table)].set_fontweight("bold")

        decimal_count = 3 if self.scale == "difference" else 2
        intervals = [
            "{} ({} to {})".format(*(_format_value(value, decimal_count) for value in row))
            if estimable
            else "not estimable"
            for row, estimable in zip(values, is_estimable, strict=True)
        ]
        texts = {"Estimate (95% CI)": intervals}
        for name, format_cell in (("n", "{:,.0f}".format), ("p", _format_p_value)):
            if name in self.table:
                cells = self.table[name].astype(float)
                texts[name] = ["" if np.isnan(cell) else format_cell(cell) for cell in cells]
        offset = 8
        for title, column in texts.items():
            _write_column(ax, offset, title, np.where(is_heading, "", column).tolist())
            offset += 12 + CHARACTER_WIDTH * max(map(len, [title, *column]))

    def _read_flags(self, column: str) -> np.ndarray:
        if column not in self.table:
            return np.zeros(len(self.table), dtype=bool)
        return np.nan_to_num(self.table[column].to_numpy(float, na_value=np.nan)) != 0

    def _format_axis(self, ax: Axes, values: np.ndarray) -> None:
        null_value = NULL_VALUES[self.scale]
        if self.scale == "ratio":
            left = max(values.min(initial=0.6) / 1.25, 1 / MAX_RATIO)
            right = min(values.max(initial=1.7) * 1.25, MAX_RATIO)
            ax.set_xscale("log")
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right / left < 200 else (1,)))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            ax.xaxis.set_minor_locator(NullLocator())
        else:
            left, right = values.min(initial=null_value), values.max(initial=null_value)
            margin = max(0.06 * (right - left), 0.01)
            left, right = left - margin, 1 if self.scale == "concordance" else right + margin
            ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.set(xlim=(left, right), xlabel=format_label(self.label, 60))
        ax.axvline(null_value, color=GRAY, linewidth=0.8, linestyle="--")
        ax.spines["left"].set_visible(False)


def _find_estimate_column(table: pd.DataFrame) -> str:
    columns = [name for name in DEFAULT_LABELS if name in table]
    if table.empty or not columns or not {"ci_low", "ci_high"} <= set(table.columns):
        raise InputError(
            f"table needs at least one row, 'ci_low', 'ci_high' and one of {list(DEFAULT_LABELS)}."
        )
    return columns[0]


def _format_value(value: float, decimal_count: int) -> str:
    return f"{value:.{decimal_count}f}" if -100 < value < 100 else f"{value:.3g}"


def _format_p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _write_column(ax: Axes, offset: float, title: str, cells: list[str]) -> None:
    """Write a title and one cell for each row, ``offset`` points to the right of the axes."""
    transform = ax.get_yaxis_text2_transform(offset)[0]
    ax.text(1, -0.55, title, transform=transform, va="bottom", size="small", weight="bold")
    for row, cell in enumerate(cells):
        if cell:
            ax.text(1, row, cell, transform=transform, va="center", size="small")
