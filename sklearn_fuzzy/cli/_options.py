"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from .._settings.outcome import TIME_UNITS
from .._settings.reading import SCALES

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_DIRECTORY = click.Path(file_okay=False, path_type=Path)


def combine_options(*options: Decorator) -> Decorator:
    """Combine click options into one decorator that keeps their order."""

    def apply_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply_options


def select_given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Select the options that the user typed, so that the settings supply every default."""
    context = click.get_current_context()
    return {
        name: value
        for name, value in options.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }


add_reading_options = combine_options(
    click.option(
        "--scale",
        type=click.Choice(SCALES),
        help="What the expression values are: logarithms, linear intensities, raw counts or "
        "qPCR Ct values. Default: auto.",
    ),
    click.option("--layer", metavar="NAME", help="The layer of an .h5ad file. Default: X."),
    click.option(
        "--samples-in",
        type=click.Choice(["auto", "rows", "columns"]),
        help="The orientation of the expression table. Default: auto.",
    ),
    click.option(
        "--categorical",
        metavar="COLUMN",
        multiple=True,
        help="A feature whose values are categories. Repeatable.",
    ),
    click.option(
        "--repeated-genes",
        type=click.Choice(["error", "mean"]),
        help="Refuse genes that share a name (the default), or average them.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
)

add_outcome_options = combine_options(
    click.option(
        "--clinical",
        type=INPUT_FILE,
        multiple=True,
        help="The clinical table, with one row for each sample or patient. Repeatable.",
    ),
    click.option("--target", metavar="COLUMN", help="The column of class labels."),
    click.option("--positive", metavar="VALUE", help="The class of interest, such as grade 3."),
    click.option("--negative", metavar="VALUE", help="The other class. Default: all the rest."),
    click.option("--time", metavar="COLUMN", help="The follow-up time."),
    click.option(
        "--event", metavar="COLUMN", help="The event indicator: 1 or 0, or a status such as Dead."
    ),
    click.option(
        "--event-value",
        metavar="VALUE",
        multiple=True,
        help="A value of --event that denotes an event; the others are censored. Repeatable.",
    ),
    click.option(
        "--event-within",
        type=float,
        metavar="TIME",
        help="In place of --target, the positive class is an event by this time.",
    ),
    click.option(
        "--horizon",
        type=float,
        metavar="TIME",
        help="The time of the predicted risks and of the time-dependent estimates.",
    ),
    click.option("--time-unit", type=click.Choice(TIME_UNITS), help="The unit of --time."),
    click.option(
        "--covariate",
        "covariates",
        metavar="COLUMN",
        multiple=True,
        help="A clinical variable to compare with and adjust for. Repeatable.",
    ),
    click.option(
        "--patient",
        metavar="COLUMN",
        help="The patient of each sample. Default: a column that names patients, or the profiles.",
    ),
)


def pop_clinical_files(options: dict[str, Any]) -> Path | list[Path] | None:
    """Remove ``--clinical`` from the options, and return its file or files."""
    files = list(options.pop("clinical", ()))
    return files if len(files) > 1 else next(iter(files), None)
