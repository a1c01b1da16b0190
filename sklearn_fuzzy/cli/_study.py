"""``sklearn-fuzzy study``."""

from pathlib import Path
from typing import Any

import click

from .._imports import exempt_from_garbage_collection
from .._methods import METHODS
from .._settings.examples import EXAMPLES
from .._settings.study import COLLAPSE_RULES, SAMPLERS
from ._options import (
    INPUT_FILE,
    OUTPUT_DIRECTORY,
    add_outcome_options,
    add_reading_options,
    pop_clinical_files,
    select_given_options,
)


@click.command("study")
@click.argument("expression", type=INPUT_FILE, required=False)
@click.option("--example", type=click.Choice(list(EXAMPLES)), help="Run on a built-in cohort.")
@click.option(
    "--cohorts",
    type=INPUT_FILE,
    help="In place of EXPRESSION, a table of cohorts to train on, leaving each out in turn.",
)
@click.option(
    "--out",
    type=OUTPUT_DIRECTORY,
    help="The output directory. For an example, the default is NAME-study.",
)
@add_outcome_options
@click.option(
    "--strata",
    metavar="COLUMN",
    help="The batch or cohort of each sample. Default: a batch or plate column.",
)
@click.option(
    "--exclude", metavar="COLUMN", multiple=True, help="A column that is not a feature. Repeatable."
)
@click.option(
    "--include",
    metavar="COLUMN",
    multiple=True,
    help="A feature that the cohort check would leave out. Repeatable.",
)
@add_reading_options
@click.option("--method", type=click.Choice(list(METHODS)), help="Default: forward.")
@click.option(
    "--compare",
    type=click.Choice(list(METHODS)),
    multiple=True,
    help="Another method to evaluate on the same folds. Repeatable.",
)
@click.option("--size", type=int, metavar="N", help="The exact number of features in the panel.")
@click.option(
    "--require-feature",
    "required_features",
    metavar="NAME",
    multiple=True,
    help="A feature that must be in the panel. Repeatable.",
)
@click.option(
    "--candidates",
    type=INPUT_FILE,
    multiple=True,
    help="Search only the genes that this list or expression table has. Repeatable.",
)
@click.option("--genes", type=INPUT_FILE, help="Refit on this gene list in place of the search.")
@click.option("--probe-map", type=INPUT_FILE, help="A table of probes and their genes.")
@click.option(
    "--collapse",
    type=click.Choice(COLLAPSE_RULES),
    help="How the probes of one gene become one feature. Default: mean.",
)
@click.option("--levels", is_flag=True, help="rough-anfis: select on low, medium and high.")
@click.option("--log", is_flag=True, help="rough-anfis: take the logarithm first.")
@click.option(
    "--sampler", type=click.Choice(SAMPLERS), help="Balance the classes in each training fold."
)
@click.option(
    "--sensitivity", type=float, metavar="RATE", help="Learn the threshold for this sensitivity."
)
@click.option(
    "--error-rate",
    type=float,
    metavar="RATE",
    help="Learn the equivocal zone for this rate of confident errors.",
)
@click.option("--repeats", type=int, help="Repeats of the five outer folds. Default: 5.")
@click.option(
    "--permutations",
    type=int,
    help="Permutations of the outcome; 0 for none. Default: 99, or 39 for a slow method.",
)
@click.option("--random-signatures", type=int, help="Random gene sets, with the same default.")
@click.option(
    "--control-repeats", type=int, help="Repeats that each of those two reruns. Default: 1."
)
@click.option("--baselines/--no-baselines", default=True, help="Compare with standard models.")
@click.option(
    "--rank-once", is_flag=True, help="Add the optimistic rank-once protocol and its control."
)
@click.option("--seed", type=int, help="The seed of every random step. Default: 0.")
@click.option("--jobs", "n_jobs", type=int, help="The number of cores. Default: all.")
def run_study_command(
    expression: Path | None, example: str | None, out: Path | None, **options: Any
) -> None:
    """Find a signature in the table EXPRESSION, and estimate how well it predicts.

    \b
    sklearn-fuzzy study --example simulated
    sklearn-fuzzy study genes.csv --clinical patients.csv \\
        --target grade --positive 3 --negative 1 --out results
    sklearn-fuzzy study genes.csv --clinical patients.csv \\
        --time days --event relapse --covariate age --out results
    """  # noqa: D301
    settings = select_given_options(options)
    clinical, cohorts = pop_clinical_files(settings), settings.pop("cohorts", None)
    if [expression, example, cohorts].count(None) != 2:
        raise click.UsageError(
            "Give exactly one of an EXPRESSION file, --cohorts and --example. "
            "To try it, use --example simulated."
        )
    if clinical is not None and expression is None:
        raise click.UsageError("--clinical needs an EXPRESSION file.")
    if out is None and example is None:
        raise click.UsageError("Give --out, the output directory.")

    with exempt_from_garbage_collection():
        from ..study import run_example, run_study

    out = out or Path(f"{example}-study")
    if example is None:
        study = run_study(expression, clinical, cohorts=cohorts, out=out, **settings)
    else:
        study = run_example(example, out=out, **settings)
    click.echo(study.summary())
    click.echo(f"\nOpen {click.format_filename(out / 'report.html')} for the full report.")
