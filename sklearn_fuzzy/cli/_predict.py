"""``sklearn-fuzzy predict``."""

from pathlib import Path
from typing import Any

import click

from .._imports import exempt_from_garbage_collection
from ._options import (
    INPUT_FILE,
    add_outcome_options,
    add_reading_options,
    combine_options,
    pop_clinical_files,
    select_given_options,
)

_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

add_matching_options = combine_options(
    click.option(
        "--align",
        type=click.Choice(["cohort"]),
        help="Match each gene's mean and SD to training. Needs 20 samples and a similar case mix.",
    ),
    click.option("--probe-map", type=INPUT_FILE, help="A table of probes and their genes."),
    click.option("--map-to", metavar="COLUMN", help="The column of genes in --probe-map."),
    click.option(
        "--min-coverage",
        type=float,
        metavar="SHARE",
        help="The share of a signature's features that a cohort must have. Default: 0.7.",
    ),
    click.option(
        "--training",
        type=INPUT_FILE,
        help="The training expression table, to find shared patients in. Default: the study's.",
    ),
    click.option(
        "--distinct-patients",
        is_flag=True,
        help="Samples that only share a name with another cohort's are different patients.",
    ),
)


@click.command("predict")
@click.argument("signature", type=INPUT_FILE)
@click.argument("expression", type=INPUT_FILE)
@click.option(
    "--out", type=_OUTPUT_FILE, required=True, help="The CSV file of calls; reports go beside it."
)
@add_outcome_options
@add_matching_options
@click.option("--reference", type=INPUT_FILE, help="Align on these samples, labeled by --target.")
@click.option("--reference-clinical", type=INPUT_FILE, help="The labels of the reference samples.")
@click.option(
    "--not-aligned",
    metavar="COLUMN",
    multiple=True,
    help="A feature to leave as it is, such as age. Repeatable.",
)
@click.option(
    "--save-aligned", type=_OUTPUT_FILE, help="Save the aligned signature for later samples."
)
@click.option(
    "--explain",
    metavar="SAMPLE",
    multiple=True,
    help="Show each feature's contribution to this sample's score. Repeatable.",
)
@add_reading_options
def run_predict_command(
    signature: Path, expression: Path, out: Path, save_aligned: Path | None, **options: Any
) -> None:
    """Call the samples of the table EXPRESSION by a saved SIGNATURE.

    Given classes (--target) or follow-up (--time and --event), also validate the calls.

    \b
    sklearn-fuzzy predict results/signature.json new.csv --out calls.csv
    sklearn-fuzzy predict results/signature.json other.csv --align cohort \\
        --clinical patients.csv --target grade --out calls.csv
    """  # noqa: D301
    if save_aligned is not None and not (options["align"] or options["reference"]):
        raise click.UsageError("--save-aligned needs --align or --reference.")
    values = signature, expression, *options["clinical"], *options.values()
    used_paths = [value.resolve() for value in values if isinstance(value, Path)]
    for path in filter(None, (out, save_aligned)):
        if path.resolve() in used_paths:
            raise click.UsageError(f"{path} is also another file of this command: name a new one.")
        used_paths.append(path.resolve())

    with exempt_from_garbage_collection():
        from .._reporting.files import check_writable
        from ..study import run_prediction

    for path in filter(None, (out, save_aligned)):
        check_writable(path.parent)
    settings = select_given_options(options)
    prediction = run_prediction(signature, expression, pop_clinical_files(settings), **settings)
    written = prediction.save(out)
    if save_aligned is not None:
        prediction.signature.save(save_aligned)
        written.append(save_aligned)
    click.echo(prediction.summary())
    click.echo(f"\nWrote {', '.join(map(click.format_filename, written))}.")
