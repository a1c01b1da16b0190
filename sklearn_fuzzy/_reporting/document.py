"""Build a report from sections of text, tables and figures, and render it as offline HTML."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import pandas as pd

from .text import RESEARCH_NOTICE, HasInterval, format_number, format_p_value, format_range

# Text stays text, which is smaller and editable; a fixed salt makes the files reproducible.
_SVG_OPTIONS: Any = {"svg.fonttype": "none", "svg.hashsalt": "sklearn-fuzzy"}


@dataclass(frozen=True)
class Figure:
    """Plot that is embedded in the page and saved as ``figures/NAME.svg``.

    ``name`` becomes a file name, so it must never hold text from the user.
    """

    name: str
    caption: str
    svg: str
    wide: bool = False

    @classmethod
    def draw_display(
        cls, name: str, caption: str, plot: Callable[..., Any], /, *data: Any, **options: Any
    ) -> Self:
        """Draw the Display that ``plot(*data, ax=..., **options)`` returns."""
        import matplotlib.figure
        from matplotlib.backends.backend_svg import FigureCanvasSVG

        with matplotlib.rc_context(_SVG_OPTIONS):
            figure = matplotlib.figure.Figure(layout="constrained", dpi=72)
            FigureCanvasSVG(figure)
            display = plot(*data, ax=figure.subplots(), **options)
            figure.set_size_inches(display.figsize)
            # With the layout fixed, savefig draws the figure once instead of twice.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            buffer = io.StringIO()
            figure.savefig(buffer, format="svg", dpi=140, metadata={"Date": None})
        return cls(name, caption, buffer.getvalue(), wide=display.figsize[0] > 7)

    @property
    def data_uri(self) -> str:
        """Source of an ``img`` element, in which an SVG cannot run scripts."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Table:
    """Table that is shown in the page and saved as ``tables/NAME.csv``.

    The first column labels the rows. A cell is text, a number, None, or an estimate with a CI,
    which takes three columns in the CSV file. Columns named "p" or "... p" hold p-values.
    ``formats`` gives format specifications by column. ``name`` must never hold text from the user.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    formats: dict[str, str] = field(default_factory=dict)
    highlighted_rows: int = 0

    def format_rows(self) -> Iterator[list[tuple[str, str]]]:
        """Yield each row as pairs of a cell's text and the text of its CI."""
        for row in self.frame.astype(object).itertuples(index=False):
            yield [self._format_cell(*cell) for cell in zip(self.frame, row, strict=True)]

    def find_text_columns(self) -> list[bool]:
        """Return which columns hold only text, and so are aligned to the left."""
        return [
            all(isinstance(cell, str) for cell in cells.dropna()) for _, cells in self.frame.items()
        ]

    def to_csv_frame(self) -> pd.DataFrame:
        """Return the unrounded values, with a column for each bound of a CI."""
        columns: list[pd.Series] = []
        for name, cells in self.frame.items():
            if not any(isinstance(cell, HasInterval) for cell in cells):
                columns.append(cells)
                continue
            for part, suffix in (("estimate", ""), ("ci_low", " CI low"), ("ci_high", " CI high")):
                values = [getattr(cell, part, None if suffix else cell) for cell in cells]
                columns.append(pd.Series(values, cells.index, name=f"{name}{suffix}"))
        return pd.concat(columns, axis=1)

    def _format_cell(self, column: Any, cell: Any) -> tuple[str, str]:
        spec = self.formats.get(column, ".2f")
        if isinstance(cell, HasInterval):
            bounds = format_range((cell.ci_low, cell.ci_high), spec)
            return format_number(cell.estimate, spec), "" if bounds == "n/a" else bounds
        if cell is None or cell != cell:
            return "", ""
        if not isinstance(cell, Real) or isinstance(cell, bool):
            return str(cell), ""
        if str(column).split()[-1:] == ["p"]:
            return format_p_value(float(cell)).removeprefix("= "), ""
        if isinstance(cell, Integral) and column not in self.formats:
            return f"{cell:,}", ""
        return format_number(float(cell), spec), ""


@dataclass(frozen=True)
class BulletList:
    """List of sentences."""

    items: Sequence[str]


@dataclass(frozen=True)
class Heading:
    """Title of a part of a section."""

    text: str


Block = str | Figure | Table | BulletList | Heading | None


@dataclass(frozen=True)
class Section:
    """Titled part of a report. A string is a paragraph, and None is skipped."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """Page that opens with the verdict and its findings. Empty sections are skipped.

    ``is_positive`` sets the colour of the verdict.
    """

    title: str
    verdict: str | None
    findings: Sequence[str]
    sections: Sequence[Section | None]
    is_positive: bool = True
    description: str | None = None

    def render_html(self) -> str:
        """Render one HTML page that needs no other file. Every value is escaped."""
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["kind"] = lambda block: type(block).__name__
        sections = [section for section in self.sections if section and any(section.blocks)]
        template = environment.get_template("report.html")
        return template.render(report=self, sections=sections, notice=RESEARCH_NOTICE)

    def collect_files(self) -> dict[str, str | pd.DataFrame]:
        """Return ``report.html``, every figure and every table by relative path."""
        files: dict[str, str | pd.DataFrame] = {"report.html": self.render_html()}
        for section in filter(None, self.sections):
            for block in section.blocks:
                if isinstance(block, Figure):
                    files[f"figures/{block.name}.svg"] = block.svg
                elif isinstance(block, Table):
                    files[f"tables/{block.name}.csv"] = block.to_csv_frame()
        return files
