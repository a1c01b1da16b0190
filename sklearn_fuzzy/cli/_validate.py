"""``sklearn-fuzzy validate``."""

from pathlib import Path
from typing import Any

import click

from .._imports import exempt_from_garbage_collection
from ._options import (
    INPUT_FILE,
    OUTPUT_DIRECTORY,
    add_outcome_options,
    add_reading_options,
    select_given_options,
)
from ._predict import add_matching_options


@click.command("validate")
@click.argument("signatures", metavar="SIGNATURE...", type=INPUT_FILE, nargs=-1, required=True)
@click.option(
    "--cohorts",
    type=INPUT_FILE,
    required=True,
    help="A table with one row for each cohort: name, expression, clinical, and its options.",
)
@click.option("--out", type=OUTPUT_DIRECTORY, required=True, help="The output directory.")
@add_outcome_options
@add_matching_options
@add_reading_options
@click.option("--jobs", "n_jobs", type=int, help="Cohorts to hold in memory at once. Default: 1.")
def run_validate_command(
    signatures: tuple[Path, ...], cohorts: Path, out: Path, **options: Any
) -> None:
    """Validate each SIGNATURE on several cohorts, and pool the estimates.

    A SIGNATURE is a signature.json, or a table of gene and weight. The first is compared with the
    others. An option applies to the cohorts whose rows in the cohorts file leave it empty.

    \b
    sklearn-fuzzy validate results/signature.json published.csv \\
        --cohorts cohorts.csv --out validation
    """  # noqa: D301
    with exempt_from_garbage_collection():
        from ..study import run_validation

    validation = run_validation(signatures, cohorts, out=out, **select_given_options(options))
    click.echo(validation.summary())
    click.echo(f"\nWrote {click.format_filename(out / 'report.html')}, and its tables and figures.")


# Each row of the cohorts file names its own clinical table.
run_validate_command.params = [p for p in run_validate_command.params if p.name != "clinical"]
