"""Kaplan-Meier curves with confidence bands and numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .. import survival
from .._names import label_text
from .._table.columns import check_same_rows, read_levels
from ..exceptions import InputError
from ._display import COLORS, Display, add_legend, find_visible_points, format_label, get_line_style


@dataclass(eq=False)
class KaplanMeierDisplay(Display):
    """Kaplan-Meier curves with 95% confidence bands, censoring marks and numbers at risk.

    Parameters
    ----------
    curves : dict
        For each group, its :func:`~sklearn_fuzzy.survival.kaplan_meier` table.
    time_label, survival_label : str
        Axis labels.
    annotation : str, optional
        Text above the legend, such as a hazard ratio.
    """

    curves: dict[str, pd.DataFrame]
    time_label: str = "Time"
    survival_label: str = "Event-free probability"
    annotation: str | None = None

    @classmethod
    def from_predictions(
        cls,
        time: ArrayLike,
        event: ArrayLike,
        groups: ArrayLike,
        *,
        order: Sequence[Any] | None = None,
        time_label: str = "Time",
        survival_label: str = "Event-free probability",
        annotation: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a curve for each label in `groups`, in `order` if given (low risk first).

        Patients without follow-up or a group are left out. No p-value is added, since the right
        test depends on how the groups were made: pass yours as `annotation`.
        """
        follow_up = survival.read_follow_up(time, event)
        check_same_rows(time=time, event=event, groups=groups)
        levels = read_levels(groups)
        names = list(levels.categories if order is None else map(label_text, order))
        if unlisted := [name for name in levels.categories if name not in names]:
            raise InputError(f"order lacks the groups {unlisted}.")
        if len(names) > len(COLORS):
            raise InputError(f"At most {len(COLORS)} groups can be drawn; got {len(names)}.")
        curves = {
            name: survival.kaplan_meier(follow_up.time[rows], follow_up.event[rows])
            for name in names
            if (rows := follow_up.known & (levels == name)).any()
        }
        if not curves:
            raise InputError("No patient has both follow-up and a group.")
        return cls(curves, time_label, survival_label, annotation).plot(ax)

    def _draw_axes(self, ax: Axes) -> None:
        end = max(curve.index[-1] for curve in self.curves.values()) or 1
        lines, labels = [], []
        for index, (name, curve) in enumerate(self.curves.items()):
            style = get_line_style(index)
            color = style["color"]
            shown = curve[find_visible_points(curve.index / end, curve["survival"].to_numpy())]
            lines += ax.step(shown.index, shown["survival"], where="post", **style)
            band = shown["ci_low"], shown["ci_high"]
            ax.fill_between(shown.index, *band, step="post", color=color, alpha=0.15, linewidth=0)
            censored = curve["survival"][curve["censored"] > 0]
            # Marks less than 0.5% of the axis apart would overlap.
            censored = censored[~np.floor(censored.index * 200 / end).duplicated()]
            ax.plot(censored.index, censored, "|", color=color, ms=5, markeredgewidth=0.6)
            events, patients = curve["events"].sum(), curve["at_risk"].iloc[0]
            labels.append(f"{format_label(name)} (events: {events:,} of {patients:,})")
        ticks = np.asarray(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, end))
        ticks = ticks[(ticks >= 0) & (ticks <= end)]
        ax.set_xticks(ticks, [f"{tick:.10g}" for tick in ticks])
        ax.set(xlim=(0, 1.02 * end), ylim=(0, 1.02))
        ax.set(xlabel=format_label(self.time_label, 60), ylabel=self.survival_label)
        add_legend(
            ax, lines, labels, title=self.annotation, title_fontsize="small", alignment="left"
        )
        self._draw_numbers_at_risk(ax, ticks)

    def _draw_numbers_at_risk(self, ax: Axes, times: np.ndarray) -> None:
        def write_text(text: str, time: float, row: int, offset: int = 0, **options: Any) -> None:
            ax.annotate(
                text,
                (time, 0),
                (offset, -48 - 13 * row),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                fontsize="small",
                annotation_clip=False,
                **options,
            )

        write_text("Number at risk", 0, 0, -8, fontweight="bold")
        for index, (name, curve) in enumerate(self.curves.items()):
            write_text(f"{format_label(name)}:", 0, index + 1, -18, ha="right", color=COLORS[index])
            counts = curve["at_risk"].reindex(times, method="bfill", fill_value=0)
            for time, count in zip(times, counts, strict=True):
                write_text(str(count), time, index + 1, ha="center")
