from types import SimpleNamespace

import pytest
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.signature import Signature


@pytest.fixture(scope="session")
def simulated():
    """A signature of ten genes for grade 1 against 3, and 150 patients that it has not met."""
    data = make_cohort(300, 400, n_informative=10, effect=1.0)
    X, grade = data.expression, data.clinical["grade"]
    trained = grade.index[:150][grade[:150] != 2]
    model = make_pipeline(MEMBAS(10), LAMDA()).fit(X.loc[trained], grade[trained])
    return SimpleNamespace(
        model=model,
        signature=Signature.from_estimator(model, X.loc[trained], grade[trained]),
        training=X.loc[trained],
        new=X[150:],
        grade=grade[150:],
        clinical=data.clinical,
    )
