"""Heat map of the expression of a signature's genes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._table import as_table
from .._table.columns import check_same_rows, read_numbers
from ._display import LIGHT_GRAY, MAX_VECTOR_MARKERS, Display, format_label, label_rows
from ._scores import Zone, choose_colors, draw_scores, read_groups

MAX_LABELED_GENES = 70
MAX_Z_SCORE = 2.5


@dataclass(eq=False)
class ExpressionHeatmapDisplay(Display):
    """Standardized expression with patients in order of score, between grade and score panels.

    Parameters
    ----------
    expression : DataFrame of shape (n_samples, n_genes)
        Genes are drawn from the top down, and labeled if there are at most 70.
    scores : ndarray of shape (n_samples,)
    grade : Categorical, optional
        Observed class of each sample.
    grade_label : str
        Title of the grade panel.
    zone, threshold, score_label, calls
        As in :class:`ScoreDisplay`. Given ``calls``, patients are ordered by call, then by score.

    Attributes
    ----------
    heatmap_ax_, score_ax_, grade_ax_ : matplotlib Axes
        Panels inside ``ax_``. The last is None without ``grade``.
    """

    expression: pd.DataFrame
    scores: np.ndarray
    grade: pd.Categorical | None = None
    grade_label: str = "Grade"
    zone: Zone = (0.48, 0.52)
    threshold: float | None = 0.5
    score_label: str = "Score"
    calls: pd.Categorical | None = None

    @classmethod
    def from_predictions(
        cls,
        X: Any,
        scores: ArrayLike,
        *,
        grade: ArrayLike | None = None,
        grade_label: str = "Grade",
        zone: Zone = (0.48, 0.52),
        threshold: float | None = 0.5,
        score_label: str = "Score",
        calls: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the signature's columns ``X``. Intervals show their midpoints; NaN is gray."""
        check_same_rows(X=X, scores=scores, grade=grade, calls=calls)
        table = as_table(X)
        return cls(
            pd.DataFrame(table.compute_midpoints().astype(np.float64), columns=table.schema.names),
            read_numbers(scores, "scores"),
            read_groups(grade, "grade"),
            grade_label,
            zone,
            threshold,
            score_label,
            read_groups(calls, "calls"),
        ).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        gene_count = min(self.expression.shape[1], MAX_LABELED_GENES)
        return 8, 3.1 + 0.12 * gene_count + self._grade_height

    @property
    def _grade_height(self) -> float:
        return 0 if self.grade is None else 0.18 * len(self.grade.categories)

    def _draw_axes(self, ax: Axes) -> None:
        order = np.lexsort([self.scores] if self.calls is None else [self.scores, self.calls.codes])
        scores, positions = self.scores[order], np.arange(len(order))
        colors = choose_colors(self.scores, self.zone, self.threshold, self.calls)[order]
        inch = 1 / self.figsize[1]
        gap, width, bottom, top = 0.12 * inch, 0.96, 1.3 * inch, 1.0
        ax.set(xticks=[], yticks=[])
        ax.set_axis_off()

        self.score_ax_ = ax.inset_axes((0, 0, width, bottom - gap))
        draw_scores(self.score_ax_, positions, scores, colors, self.zone, self.threshold)
        keys = "score" if self.calls is None else "predicted class, then score"
        self.score_ax_.set_xlabel(f"{len(order):,} samples, in order of {keys}")
        self.score_ax_.set_ylabel(format_label(self.score_label, 16))
        self.score_ax_.tick_params(labelsize="small")

        self.grade_ax_ = None
        if self.grade is not None:
            height = self._grade_height * inch
            self.grade_ax_ = ax.inset_axes((0, 1 - height, width, height))
            self._draw_grades(self.grade_ax_, self.grade[order], colors)
            top -= height + gap

        self.heatmap_ax_ = ax.inset_axes((0, bottom, width, top - bottom))
        colorbar_ax = ax.inset_axes((width + 0.02, bottom, 0.02, min(top - bottom, 2 * inch)))
        self._draw_expression(self.heatmap_ax_, colorbar_ax, order)
        for panel in filter(None, (self.score_ax_, self.grade_ax_, self.heatmap_ax_)):
            panel.set(xlim=(-0.5, len(order) - 0.5), xticks=[])

    def _draw_grades(self, ax: Axes, grades: pd.Categorical, colors: np.ndarray) -> None:
        rasterized = len(grades) > MAX_VECTOR_MARKERS
        style: dict[str, Any] = {"ms": 8, "mew": np.clip(300 / len(grades), 0.05, 3)}
        for color in np.unique(colors):
            positions = np.flatnonzero(colors == color)
            rows = grades.codes[positions]
            ax.plot(positions, rows, "|", color=color, rasterized=rasterized, **style)
        label_rows(ax, list(grades.categories), fontsize="small")
        ax.set_title(format_label(self.grade_label), size="small", loc="left", pad=3, y=1)
        ax.spines[:].set_color(LIGHT_GRAY)

    def _draw_expression(self, ax: Axes, colorbar_ax: Axes, order: np.ndarray) -> None:
        genes = self.expression.iloc[order]
        spread = genes.std().where(genes.max() > genes.min(), 1)
        z_scores = (genes - genes.mean()) / spread
        if len(order) > MAX_VECTOR_MARKERS:
            # Average neighboring samples, since there are more of them than pixels.
            z_scores = z_scores.groupby(np.arange(len(order)) * 500 // len(order)).mean()
        gene_count = genes.shape[1]
        image = ax.imshow(
            z_scores.T,
            cmap=colormaps["RdBu_r"].with_extremes(bad="#999999"),
            vmin=-MAX_Z_SCORE,
            vmax=MAX_Z_SCORE,
            aspect="auto",
            interpolation="nearest",
            extent=(-0.5, len(order) - 0.5, gene_count - 0.5, -0.5),
        )
        ax.figure.colorbar(
            image, colorbar_ax, label="Expression (z-score)", extend="both", ticks=[-2, 0, 2]
        )
        colorbar_ax.tick_params(labelsize="small")
        if gene_count > MAX_LABELED_GENES:
            ax.set(yticks=[], ylabel=f"{gene_count:,} genes")
        else:
            label_rows(ax, list(genes.columns), fontsize=7.5)
