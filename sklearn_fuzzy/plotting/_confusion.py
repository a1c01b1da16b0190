"""Confusion matrix of a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..exceptions import InputError
from ._display import Display, format_label

MAX_ANNOTATED_CLASSES = 15


@dataclass(eq=False)
class ConfusionDisplay(Display):
    """Counts by observed and predicted class, shaded by their share of the observed class.

    Parameters
    ----------
    matrix : ndarray of shape (n_classes, n_classes)
        Rows are observed classes. Counts can be fractional, as means over repeats are.
    class_names : list of str
    """

    matrix: np.ndarray
    class_names: list[str]

    @classmethod
    def from_matrix(
        cls, matrix: ArrayLike, class_names: Sequence[Any], *, ax: Axes | None = None
    ) -> Self:
        """Draw a matrix whose rows are observed classes and columns predicted ones."""
        counts, size = np.asarray(matrix, float), len(class_names)
        if not size or counts.shape != (size, size):
            raise InputError(f"matrix has shape {counts.shape}, but there are {size} class_names.")
        return cls(counts, list(map(str, class_names))).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        side = float(np.clip(2.2 + 0.45 * len(self.class_names), 4.4, 9))
        return side + 1, side

    def _draw_axes(self, ax: Axes) -> None:
        totals = self.matrix.sum(axis=1, keepdims=True)
        shares = self.matrix / np.where(totals > 0, totals, 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        names = [format_label(name, 20) for name in self.class_names]
        if len(names) <= MAX_ANNOTATED_CLASSES:
            for (row, column), count in np.ndenumerate(self.matrix):
                text = f"{count:,.1f}".removesuffix(".0")
                color = "white" if shares[row, column] > 0.6 else "black"
                ax.text(column, row, text, color=color, ha="center", va="center", in_layout=False)
        is_crowded = len(names) * max(map(len, names)) > 45
        rotation: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
        ax.set_xticks(range(len(names)), names, rotation_mode="anchor", **rotation)
        ax.set_yticks(range(len(names)), names)
        ax.set(xlabel="Predicted class", ylabel="Observed class")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
