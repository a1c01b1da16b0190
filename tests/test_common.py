"""scikit-learn's own checks, on every public estimator."""

import importlib
import pkgutil

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks

import sklearn_fuzzy as sf


class LabelsAsFollowUp:
    """Adapter that lets the checks, whose ``y`` is an array of numbers, fit a risk model."""

    def fit(self, X, y, **parameters):
        return super().fit(X, convert_to_follow_up(y), **parameters)

    def score(self, X, y):
        return super().score(X, convert_to_follow_up(y))


class CheckedSurvivalLAMDA(LabelsAsFollowUp, sf.SurvivalLAMDA):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sample_weight=sample_weight)


class CheckedSurvivalSignatureCV(LabelsAsFollowUp, sf.SurvivalSignatureCV):
    pass


def convert_to_follow_up(y):
    if y is None:
        return None
    times = np.unique(np.asarray(y), return_inverse=True)[1].ravel()
    return np.array([(True, time) for time in times], "bool, float")


ESTIMATORS = [
    sf.IntervalNoise(),
    sf.IntervalScaler(),
    sf.FuzzyDiscretizer(),
    sf.FuzzyDiscretizer(output="memberships"),
    sf.ProbeCollapser(),
    sf.ProbeCollapser(method="variance"),
    sf.ReferenceGeneNormalizer(),
    sf.SignedLogNormalizer(),
    sf.UnexpressedFilter(),
    sf.CountNormalizer(),
    sf.ScaleConverter(),
    sf.BestProbeSelector(),
    sf.CohortSelector(),
    sf.FuzzyRoughSelector(),
    sf.FuzzyRoughSelector(2, criterion="entropy"),
    sf.FuzzyRoughSelector(criterion="consistency"),
    sf.ForwardMarginSelector(2),
    sf.InterSym(),
    sf.MEMBAS(),
    sf.MEMBAS(2, redundancy=0.5),
    sf.ANFISClassifier(),
    sf.ANFISClassifier(order=0, membership="bell"),
    sf.ANFISRegressor(),
    sf.GenomicGradeIndex(),
    sf.LAMDA(),
    sf.LAMDA(connective="minmax", exigency=0.5, feature_weights="membas"),
    sf.LAMDA(scaling="sigmoid", correlation_shrinkage="auto"),
    sf.NeuroFuzzyClassifier(),
    sf.NeuroFuzzyClassifier(hedges=True),
    sf.TemplateClassifier(),
    sf.LAMDAClustering(),
    sf.EquivocalZoneClassifier(sf.LAMDA()),
    sf.EquivocalZoneClassifier(LogisticRegression(), calibration_size=0.3),
    sf.SensitivityThresholdClassifier(sf.LAMDA()),
    sf.SignatureCV(),
    CheckedSurvivalLAMDA(),
    CheckedSurvivalSignatureCV(),
]
# The checks that parametrize_with_checks leaves out.
TRANSFORMER_CHECKS = [
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_set_output_transform_polars,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_global_set_output_transform_polars,
]

# The checks' data are tiny and mostly noise, which the estimators rightly warn of.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_estimator_passes_the_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimator_passes_the_feature_name_checks(estimator):
    checks = TRANSFORMER_CHECKS if hasattr(estimator, "transform") else []
    for check in [estimator_checks.check_dataframe_column_names_consistency, *checks]:
        check(type(estimator).__name__, clone(estimator))


def test_every_public_estimator_is_checked():
    pytest.importorskip("lifelines")  # It opens every package, the survival one too.
    packages = [module.name for module in pkgutil.iter_modules(sf.__path__) if module.ispkg]
    modules = [importlib.import_module(f"sklearn_fuzzy.{n}") for n in packages if n[0] != "_"]
    public = [getattr(module, name) for module in [sf, *modules] for name in dir(module)]
    estimators = {c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)}
    estimators.remove(sf.StratumCenterer)  # It needs a named category, which the checks never pass.
    assert estimators <= {base for model in ESTIMATORS for base in type(model).__mro__}
    assert len(estimators) > 20
