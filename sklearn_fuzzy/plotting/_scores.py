"""Scores of individual patients, against the threshold and the equivocal zone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from .._table.columns import check_same_rows, read_levels, read_numbers
from ..exceptions import InputError
from ._display import (
    GRAY,
    LEGEND_ABOVE,
    LIGHT_GRAY,
    MAX_VECTOR_MARKERS,
    Display,
    add_legend,
    format_label,
    get_color,
)

Zone = tuple[float, float] | None
MAX_GROUPS = 30


@dataclass(eq=False)
class ScoreDisplay(Display):
    """Scores in increasing order within each group, over the equivocal zone.

    Parameters
    ----------
    scores : ndarray of shape (n_samples,)
    groups : Categorical, optional
        Group of each sample, such as the histologic grade.
    zone : (float, float) or None
        Bounds of the equivocal scores.
    threshold : float or None
        Score at which the call changes from low to high.
    group_label : str, optional
        Label of the x axis.
    score_label : str
        Label of the y axis.
    call_labels : (str, str)
        Names of the calls below and above the threshold.
    calls : Categorical, optional
        Call of each sample. It sets the colors in place of the threshold, as several classes need.
    """

    scores: np.ndarray
    groups: pd.Categorical | None = None
    zone: Zone = (0.48, 0.52)
    threshold: float | None = 0.5
    group_label: str | None = None
    score_label: str = "Score"
    call_labels: tuple[str, str] = ("Low", "High")
    calls: pd.Categorical | None = None

    @classmethod
    def from_predictions(
        cls,
        scores: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        zone: Zone = (0.48, 0.52),
        threshold: float | None = 0.5,
        group_label: str | None = None,
        score_label: str = "Score",
        call_labels: tuple[str, str] = ("Low", "High"),
        calls: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw cross-validated or independent scores. A missing group is shown as "unknown"."""
        check_same_rows(scores=scores, groups=groups, calls=calls)
        return cls(
            read_numbers(scores, "scores"),
            read_groups(groups, "groups"),
            zone,
            threshold,
            group_label,
            score_label,
            call_labels,
            read_groups(calls, "calls"),
        ).plot(ax)

    def _draw_axes(self, ax: Axes) -> None:
        codes = np.zeros(len(self.scores), np.intp) if self.groups is None else self.groups.codes
        order = np.lexsort((self.scores, codes))
        # Each group gets a panel of the same width, so that a small one keeps room for its name.
        sizes = np.bincount(codes)
        within = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
        positions = codes[order] + 0.05 + 0.9 * within
        colors = choose_colors(self.scores, self.zone, self.threshold, self.calls)
        draw_scores(ax, positions, self.scores[order], colors[order], self.zone, self.threshold)
        ax.set(xlim=(0, len(sizes)), xticks=[], ylabel=format_label(self.score_label))
        ax.set_xlabel(format_label(self.group_label or "Patients, in order of score"))
        if self.groups is not None:
            self._label_groups(ax, list(map(format_label, self.groups.categories)), sizes)

        labels = list(self.call_labels) if self.threshold is not None else []
        if self.calls is not None:
            labels = list(self.calls.categories)
        labels = [format_label(label, 22) for label in labels]
        handles: list[Any] = [
            Line2D([], [], color=get_color(i), marker="o", ms=4, ls="") for i in range(len(labels))
        ]
        if self.zone is not None:
            handles.append(Patch(color=LIGHT_GRAY))
            labels.append(f"Equivocal ({self.zone[0]:.3g} to {self.zone[1]:.3g})")
        if labels:
            column_count = max(3, 60 // (max(map(len, labels)) + 6))
            add_legend(ax, handles, labels, ncols=column_count, **LEGEND_ABOVE)

    @staticmethod
    def _label_groups(ax: Axes, names: list[str], sizes: np.ndarray) -> None:
        is_crowded = len(names) * max(9, *map(len, names)) > 64
        separator = " " if is_crowded else "\n"
        labels = [f"{name}{separator}(n = {n:,})" for name, n in zip(names, sizes, strict=True)]
        rotation: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
        ax.set_xticks(np.arange(len(sizes)) + 0.5, labels, rotation_mode="anchor", **rotation)
        ax.tick_params(axis="x", length=0)
        for border in range(1, len(sizes)):
            ax.axvline(border, color=LIGHT_GRAY, linewidth=0.8)


def read_groups(groups: ArrayLike | None, name: str) -> pd.Categorical | None:
    """Read a column of at most ``MAX_GROUPS`` labels, with "unknown" for a missing one."""
    if groups is None:
        return None
    levels = read_levels(groups, "unknown")
    if len(levels.categories) > MAX_GROUPS:
        raise InputError(f"{name} has {len(levels.categories)} values; at most {MAX_GROUPS} fit.")
    return levels


def choose_colors(
    scores: np.ndarray, zone: Zone, threshold: float | None, calls: pd.Categorical | None
) -> np.ndarray:
    """Return the color of each sample's call, which is gray in the equivocal zone."""
    if calls is not None:
        codes = calls.codes
    else:
        codes = (scores >= (np.inf if threshold is None else threshold)).astype(np.intp)
    colors = np.array([get_color(code) for code in range(MAX_GROUPS)])[codes]
    if zone is not None:
        colors[(scores >= zone[0]) & (scores <= zone[1])] = GRAY
    return colors


def draw_scores(
    ax: Axes,
    positions: np.ndarray,
    scores: np.ndarray,
    colors: np.ndarray,
    zone: Zone,
    threshold: float | None,
) -> None:
    """Draw one marker for each score, over the zone and the threshold."""
    if zone is not None:
        # A zone can be open on one side.
        edges = np.nan_to_num(zone, neginf=np.nanmin(scores), posinf=np.nanmax(scores))
        ax.axhspan(*edges, color=LIGHT_GRAY, linewidth=0, zorder=0)
    if threshold is not None:
        ax.axhline(threshold, color=GRAY, linewidth=0.8, linestyle="--")
    size, rasterized = np.clip(2500 / len(scores), 4, 18), len(scores) > MAX_VECTOR_MARKERS
    palette, codes = np.unique(colors, return_inverse=True)
    rgba = to_rgba_array(palette.tolist())[codes]
    ax.scatter(positions, scores, size, rgba, linewidths=0, rasterized=rasterized)
