"""Membership functions that LAMDA learned for one feature."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.components import get_fitted_components
from .._names import label_text
from .._table import CATEGORICAL, Table, read_table
from .._table.columns import check_same_rows, read_levels
from ..exceptions import InputError
from ._display import Display, add_legend, format_label, get_line_style

GRID_POINTS = 200


@dataclass(eq=False)
class MembershipDisplay(Display):
    """One feature's membership function for each class.

    Parameters
    ----------
    memberships : DataFrame
        One column for each class. The index holds the feature's values or categories, and
        its name.
    observed : dict, optional
        For each class, its patients' values, which are marked below the curves.
    """

    memberships: pd.DataFrame
    observed: dict[str, np.ndarray] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        feature: str,
        *,
        y: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a named feature of a fitted LAMDA, alone or ending a pipeline or a search.

        The curves span the values in `X`. For an interval feature, an interval of the median width
        slides along the axis. A category gets bars. With `y`, each patient's value is marked.
        A class of several prototypes shows the highest of their memberships.
        """
        check_same_rows(X=X, y=y)
        components = get_fitted_components(estimator)
        estimator, X = components.predictor, components.transform(X)
        if not hasattr(estimator, "marginal_adequacy"):
            raise InputError(f"{type(estimator).__name__} has no membership functions; use LAMDA.")
        table = read_table(estimator, X, reset=False)
        schema = table.schema
        if feature not in schema.names.tolist():
            raise InputError(f"{feature!r} is not among the classifier's features.")
        feature_index = schema.names.tolist().index(feature)
        lower, upper = (
            bound[:, 0] for bound in table.select_features([feature_index]).get_bounds()
        )
        if np.isnan(lower).all():
            raise InputError(f"X has no value of {feature!r}.")
        centers, half_width = (lower + upper) / 2, np.nanmedian(upper - lower) / 2

        index: pd.Index
        observed = None
        if schema.kinds[feature_index] == CATEGORICAL:
            index = pd.Index(map(label_text, schema.levels[feature_index]), name=feature)
            grid = np.arange(len(index), dtype=np.float64)
        else:
            grid = np.linspace(np.nanmin(centers), np.nanmax(centers), GRID_POINTS)
            index = pd.Index(grid, name=feature)
            if y is not None:
                labels = read_levels(y)
                observed = {name: centers[labels == name] for name in labels.categories}
        grid_values = np.full((len(grid), schema.n_columns), np.nan)
        grid_values[:, schema.first[feature_index]] = grid - half_width
        grid_values[:, schema.second[feature_index]] = grid + half_width
        adequacy = estimator.marginal_adequacy(Table(grid_values, schema))[:, :, feature_index]
        class_names = list(map(label_text, estimator.classes_[estimator.prototype_classes_]))
        by_class = pd.DataFrame(adequacy.T, class_names, index).groupby(level=0, sort=False).max()
        return cls(by_class.T, observed).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 6.4, 3.8

    def _draw_axes(self, ax: Axes) -> None:
        values, count = self.memberships.index, self.memberships.shape[1]
        handles: list[Any] = []
        for class_index, (name, degrees) in enumerate(self.memberships.items()):
            style = get_line_style(class_index)
            if values.dtype.kind != "f":
                offsets = np.arange(len(values)) + 0.8 * (class_index + 0.5) / count - 0.4
                handles.append(ax.bar(offsets, degrees, 0.8 / count, color=style["color"]))
                ax.set_xticks(range(len(values)), list(map(format_label, values)))
                continue
            handles += ax.plot(values, degrees, **style)
            if self.observed is not None:
                marks = self.observed.get(str(name), np.empty(0))
                height = -0.05 * (class_index + 1)
                ax.vlines(marks, height - 0.02, height + 0.02, style["color"], lw=0.7)
        ax.set(xlabel=format_label(values.name), ylabel="Membership", yticks=np.linspace(0, 1, 6))
        ax.set_ylim(0 if self.observed is None else -0.05 * (count + 1), 1.03)
        labels = list(map(format_label, self.memberships.columns))
        add_legend(ax, handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
