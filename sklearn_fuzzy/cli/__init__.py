"""The ``sklearn-fuzzy`` command."""

import click

from ._errors import ErrorHandlingGroup
from ._predict import run_predict_command
from ._study import run_study_command
from ._validate import run_validate_command


@click.group(
    cls=ErrorHandlingGroup, commands=[run_study_command, run_predict_command, run_validate_command]
)
@click.version_option(package_name="sklearn-fuzzy-signatures")
def main() -> None:
    """Find a gene signature with fuzzy methods, and validate it. For research use."""
