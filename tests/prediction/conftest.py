from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS
from sklearn_fuzzy._reporting.document import Figure
from sklearn_fuzzy.cli import main
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.signature import Signature
from sklearn_fuzzy.study import run_study

QUICK = {"permutations": 0, "random_signatures": 0, "baselines": False, "repeats": 1, "n_jobs": 1}
FOLLOW_UP = {"time": "time", "event": "event"}
OUTCOMES = {
    "binary": {"target": "grade", "positive": 3, "negative": 1},
    "multiclass": {"target": "grade"},
    "survival": FOLLOW_UP | {"horizon": 5, "time_unit": "years", "covariates": ["size_cm"]},
}


@pytest.fixture(scope="session")
def simulated():
    """A signature of ten genes for grade 1 against 3, and 150 patients that it has not seen."""
    data = make_cohort(450, 200, n_informative=10, effect=1.0)
    X, grade = data.expression, data.clinical["grade"]
    trained = grade.index[:150][grade[:150] != 2]
    model = make_pipeline(MEMBAS(10), LAMDA()).fit(X.loc[trained], grade[trained])
    return SimpleNamespace(
        model=model,
        signature=Signature.from_estimator(model, X.loc[trained], grade[trained]),
        training=X.loc[trained],
        new=X[150:300],
        grade=grade[150:300],
        expression=X,
        clinical=data.clinical,
    )


@pytest.fixture(scope="session")
def studies(simulated):
    """A study of each kind of target, on the first 150 patients."""
    X, clinical = simulated.expression[:150], simulated.clinical[:150]
    return {
        task: run_study(X, clinical, size=8, **options, **QUICK)
        for task, options in OUTCOMES.items()
    }


@pytest.fixture
def without_plots(monkeypatch):
    """Skip the drawing, which takes most of a report's time."""
    monkeypatch.setattr(
        Figure, "draw_display", lambda name, caption, *_, **__: Figure(name, caption, "")
    )


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """A function that runs a command in a temporary directory and returns its output."""
    monkeypatch.chdir(tmp_path)

    def invoke_command(arguments, status=0):
        result = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return invoke_command
