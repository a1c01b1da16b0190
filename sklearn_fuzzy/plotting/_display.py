"""Base class, colors and text handling that all displays share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, NullLocator

# Okabe and Ito's palette, which stays distinct under the common kinds of color blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
COLORS = (BLUE, VERMILION, GREEN, "#CC79A7", ORANGE, "#56B4E9", "#000000", "#777777")
GRAY, LIGHT_GRAY = "#666666", "#DDDDDD"
LINE_STYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
MAX_LABEL_LENGTH = 40
# Above this many samples, one vector element for each would make a large SVG file.
MAX_VECTOR_MARKERS = 1000
MAX_SIZE_TICKS = 12

LEGEND_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}


class Display(ABC):
    """Base class of objects that hold the data of a plot and draw it."""

    @property
    def figsize(self) -> tuple[float, float]:
        """Suggested width and height of the figure, in inches."""
        return 6.4, 4.8

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Axes to draw on; their figure should have ``layout="constrained"``. By default pyplot
            opens a new figure. Given axes, pyplot is not used.

        Returns
        -------
        self
            Display with the axes in ``ax_`` and their figure in ``figure_``.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=self.figsize, layout="constrained").add_subplot()
        self.ax_, self.figure_ = ax, ax.figure
        ax.spines[["top", "right"]].set_visible(False)
        self._draw_axes(ax)
        # Names come from the user, so a dollar sign must not start a formula.
        for text in ax.findobj(Text):
            text.set_parse_math(False)
            text.set_usetex(False)
        return self

    @abstractmethod
    def _draw_axes(self, ax: Axes) -> None: ...


def get_color(index: int) -> str:
    """Return the color of the series at ``index``."""
    return COLORS[index % len(COLORS)]


def get_line_style(index: int) -> dict[str, Any]:
    """Return a color and a dash pattern, so that curves also differ in grayscale."""
    return {"color": get_color(index), "linestyle": LINE_STYLES[index % len(LINE_STYLES)]}


def format_label(name: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Format a name as one printable line of at most ``max_length`` characters."""
    # Control characters are not allowed in XML, and would make an SVG file unreadable.
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    """Add a legend whose labels are shown as written."""
    # The labels are set afterwards, since matplotlib may drop those that start with an underscore.
    legend = ax.legend(handles, [""] * len(labels), frameon=False, fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def label_rows(ax: Axes, names: Sequence[object], **text_options: Any) -> None:
    """Label the rows at y = 0, 1, 2..., from the top down."""
    # One text for each row draws several times faster than one tick for each.
    transform = ax.get_yaxis_text1_transform(4)[0]
    for row, name in enumerate(names):
        label = format_label(name)
        ax.text(0, row, label, transform=transform, ha="right", va="center", **text_options)
    ax.set(yticks=[], ylim=(len(names) - 0.5, -0.5))


def set_size_axis(ax: Axes, sizes: np.ndarray, label: str) -> None:
    """Format the x axis for numbers of features, on a log scale if their range is wide."""
    ax.set_xlabel(label)
    if len(sizes) > MAX_SIZE_TICKS:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    ax.set_xscale("log" if sizes.max() > 12 * sizes.min() else "linear")
    ax.set_xticks(sizes, list(map(str, sizes)))
    ax.xaxis.set_minor_locator(NullLocator())


def find_visible_points(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a mask of the points that draw a curve in the unit square to within 0.005."""
    length = np.cumsum(np.abs(np.diff(x, prepend=0)) + np.abs(np.diff(y, prepend=0)))
    # Keeping both ends of each stretch of that length preserves the corners of a step curve.
    is_new = np.diff(np.floor(length * 200), prepend=-1, append=-1) != 0
    return is_new[:-1] | is_new[1:]
