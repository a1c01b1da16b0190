import os
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The directory of real data; a test that asks for it is skipped without one."""
    directory = os.environ.get("SKLEARN_FUZZY_DATA")
    if not directory:
        pytest.skip("SKLEARN_FUZZY_DATA is not set")
    return Path(directory)


@pytest.fixture(scope="session")
def load_cohort(data_dir):
    """A function from a cohort's name to its expression and clinical frames."""

    def load(name):
        directory = data_dir / "cohorts" / name
        return (
            pd.read_parquet(directory / "expression.parquet"),
            pd.read_csv(directory / "clinical.csv", index_col=0),
        )

    return load
