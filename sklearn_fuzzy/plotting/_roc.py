"""ROC curves of several models in one panel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.survival_metrics import check_horizon, choose_horizon, compute_horizon_weights
from .._base.targets import ClassTarget, SurvivalTarget, Target, read_target
from .._names import label_text
from .._table.columns import check_same_rows, read_numbers
from ..exceptions import InputError
from ._display import (
    LIGHT_GRAY,
    Display,
    add_legend,
    find_visible_points,
    format_label,
    get_line_style,
)

Curve = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False)
class RocCurvesDisplay(Display):
    """ROC curves of two classes, of each class against the rest, or of survival at a horizon.

    With more than two classes, a single model gets one curve for each class, and several models
    each get the mean of those curves. For survival, the cases are the patients with an event by
    the horizon, weighted by the inverse probability of censoring.

    Parameters
    ----------
    curves : dict
        False and true positive rates, by name.
    aucs : dict
        Area under each curve.
    highlight_first : bool
        Whether to draw the first curve in bold.
    """

    curves: dict[str, Curve]
    aucs: dict[str, float]
    highlight_first: bool = True

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        scores: Mapping[str, ArrayLike],
        *,
        pos_label: Any = None,
        horizon: float | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw each model's scores of samples that it was not trained on.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Class labels, or a structured array of (event, time).
        scores : mapping
            For each name, scores that are higher for the positive class or for higher risk. With
            more than two classes, their shape is (n_samples, n_classes). NaN is left out.
        pos_label : label, optional
            Positive class, of two. By default the second in sorted order.
        horizon : float, optional
            Time of a survival curve. By default one at which enough patients are still at risk.
        ax : matplotlib Axes, optional
        """
        curves = {}
        for name, columns in scores.items():
            check_same_rows(y=y, scores=columns)
            values = np.asarray(columns)
            values = read_numbers(values.ravel(), f"scores[{name!r}]").reshape(values.shape)
            target = read_target(values, y, pos_label=pos_label, horizon=horizon)
            curves[name] = _compute_curves(target, values[None])
        return cls._from_class_curves(curves, {}).plot(ax)

    @classmethod
    def from_evaluations(cls, evaluations: Mapping[str, Any], *, ax: Axes | None = None) -> Self:
        """Draw each name's :class:`~sklearn_fuzzy.Evaluation`, as the mean of its repeats' curves.

        The curve of the mean scores would be that of an ensemble, and better than the model's.
        """
        curves = {n: _compute_curves(e.target, e.repeat_scores) for n, e in evaluations.items()}
        aucs = {name: evaluation.metrics["auc"] for name, evaluation in evaluations.items()}
        return cls._from_class_curves(curves, aucs).plot(ax)

    @classmethod
    def _from_class_curves(
        cls, by_model: dict[str, dict[str, Curve]], aucs: dict[str, float]
    ) -> Self:
        if not by_model:
            raise InputError("There are no scores to draw.")
        curves = next(iter(by_model.values()))
        if is_by_model := len(by_model) > 1 or len(curves) == 1:
            curves = {name: _average_curves([*own.values()]) for name, own in by_model.items()}
        areas = {name: float(np.diff(x) @ (y[1:] + y[:-1]) / 2) for name, (x, y) in curves.items()}
        return cls(curves, areas | aucs if is_by_model else areas, is_by_model)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        if len(self.curves) == 1:
            return 5.4, 4.6
        label_length = max(len(format_label(name)) for name in self.curves)
        return 6.0 + 0.06 * label_length, max(4.4, 0.2 * len(self.curves))

    def _draw_axes(self, ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], color=LIGHT_GRAY, linewidth=1)
        lines = []
        for index, (x, y) in enumerate(self.curves.values()):
            is_bold, visible = self.highlight_first and index == 0, find_visible_points(x, y)
            width, style = 2.4 if is_bold else 1.3, get_line_style(index)
            lines += ax.plot(x[visible], y[visible], lw=width, zorder=2 + is_bold, **style)
        ax.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
        ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        labels = [f"{format_label(name)} (AUC {self.aucs[name]:.2f})" for name in self.curves]
        if len(lines) == 1:
            add_legend(ax, lines, labels, loc="lower right")
        else:
            add_legend(
                ax, lines, labels, handlelength=3, loc="center left", bbox_to_anchor=(1, 0.5)
            )


def _compute_curves(target: Target, scores: np.ndarray) -> dict[str, Curve]:
    """Compute each class's mean curve from ``scores`` of shape (repeats, samples[, classes])."""
    weights = np.ones(len(target))
    if isinstance(target, SurvivalTarget):
        horizon = target.horizon or choose_horizon(target.event, target.time)
        check_horizon(target.event, target.time, horizon)
        is_case, weights = compute_horizon_weights(target.event, target.time, horizon)
        cases = {"event": is_case}
    else:
        assert isinstance(target, ClassTarget)
        classes, codes = target.labels.classes, target.labels.codes
        indices = [target.positive] if len(classes) == 2 else range(len(classes))
        cases = {label_text(classes[index]): codes == index for index in indices}
    expected = (len(target),) if len(cases) == 1 else (len(target), len(cases))
    if scores.shape[1:] != expected:
        raise InputError(f"scores must have shape {expected} for this y; got {scores.shape[1:]}.")
    by_class = np.moveaxis(np.atleast_3d(scores), 2, 0)
    return {
        name: _average_curves([_compute_curve(is_case, row, weights) for row in repeats])
        for (name, is_case), repeats in zip(cases.items(), by_class, strict=True)
        if is_case.any()
    }


def _compute_curve(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Curve:
    is_scored = ~np.isnan(scores)
    ranks = np.unique(-scores[is_scored], return_inverse=True)[1] + 1
    false, true = (
        np.bincount(ranks, (weights * s)[is_scored]).cumsum() for s in (~is_case, is_case)
    )
    if not (len(true) and false[-1] and true[-1]):
        raise InputError("A ROC curve needs scores of both positive and negative samples.")
    return false / false[-1], true / true[-1]


def _average_curves(curves: list[Curve]) -> Curve:
    if len(curves) == 1:
        return curves[0]
    corners = np.unique(np.concatenate([false_rates for false_rates, _ in curves]))
    # Reading just before and after each corner keeps the vertical steps.
    grid = np.column_stack([corners - 1e-12, corners + 1e-12]).ravel()
    return grid.clip(0, 1), np.mean([np.interp(grid, *curve) for curve in curves], axis=0)
