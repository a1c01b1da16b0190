import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sklearn_fuzzy import LAMDA, InputError, Signature
from tests import oracles
from tests.samples import add_names, make_bounds, make_genes, make_mixed_frame, name_bounds

PANEL_OPTIONS = {"scaling": "sigmoid", "shrinkage": 0.5, "correlation_shrinkage": "auto"}


def test_sigmoid_matches_the_worked_example():
    x = np.array([1, 2, 4, 5, 4, 6, 7, 20.0])
    (median,), (scale,) = LAMDA(scaling="sigmoid").fit(x[:, None], [0] * 4 + [1] * 4).sigmoid_
    expected = [0.152270, 0.226819, 0.438987, 0.561013, 0.438987, 0.676081, 0.773181, 0.999502]
    assert_allclose(1 / (1 + np.exp((median - x) / scale)), expected, atol=1e-6)


@pytest.mark.parametrize("membership", oracles.MEMBERSHIPS)
@pytest.mark.parametrize("sample_count", [21, 22, 23, 24])
def test_sigmoid_scaling_equals_lamda_on_the_literal_sigmoid(membership, sample_count):
    (X, y), new = make_genes(sample_count, missing=0.1), 2 * make_genes(seed=1, missing=0.1)[0]
    X[:, 1] = X[:, 1] > 1.2  # Its IQR is 0, so the mean deviation sets the scale.
    model = LAMDA(membership=membership, scaling="sigmoid", shrinkage=0.5).fit(X, y)
    scaled = oracles.scale_by_sigmoid(X), y, oracles.scale_by_sigmoid(X, new)
    expected = oracles.marginal_adequacy(*scaled, membership, 0.5)
    assert_allclose(model.marginal_adequacy(new), expected, atol=1e-9)


def test_sigmoid_of_an_interval_is_that_of_its_midpoint():
    X, y = make_genes(missing=0.1)
    radius = np.random.default_rng(0).random(X.shape)
    bounds = [oracles.scale_by_sigmoid(X, X + sign * radius) for sign in (-1, 1)]
    scaled, frame = (
        name_bounds(np.stack(bounds, axis=-1).reshape(40, -1)),
        name_bounds(make_bounds(X, radius)),
    )
    actual = LAMDA(scaling="sigmoid").fit(frame, y).marginal_adequacy(frame)
    assert_allclose(actual, oracles.marginal_adequacy(scaled, y, scaled), atol=1e-9)


def test_sigmoid_keeps_intervals_that_differ_only_in_width():
    y = np.arange(20) % 2
    frame = name_bounds(make_bounds(np.zeros((20, 1)), 1.0 + 3 * y[:, None]))
    assert_array_equal(LAMDA(scaling="sigmoid").fit(frame, y).predict(frame), y)


def test_sigmoid_is_not_flattened_by_an_outlier():
    (X, y), (new, expected) = make_genes(200, 2), make_genes(400, 2, seed=1)
    X[0, 0] = 300
    accuracy = {
        scaling: LAMDA(scaling=scaling, shrinkage=1).fit(X, y).score(new, expected)
        for scaling in ("minmax", "sigmoid")
    }
    assert accuracy["sigmoid"] > accuracy["minmax"] + 0.08


def test_sigmoid_does_not_hide_infinity():
    X, y = make_genes()
    model = LAMDA(scaling="sigmoid").fit(X, y)
    X[3, 2] = np.inf
    for method in (model.predict, lambda data: model.fit(data, y)):
        with pytest.raises(InputError, match="infinity: column 'x2', row 3"):
            method(X)


@pytest.mark.parametrize("class_count", [2, 4])
def test_no_correlation_shrinkage_gives_linear_discriminant_analysis(class_count):
    y = np.arange(80) % class_count
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 6)) @ random.normal(size=(6, 6)) + random.normal(size=(4, 6))[y]
    logs = np.log(LAMDA(correlation_shrinkage=0).fit(X, y).predict_proba(X))
    decisions = LinearDiscriminantAnalysis().fit(X, y).decision_function(X)
    expected = decisions[:, None] if class_count == 2 else decisions[:, 1:] - decisions[:, :1]
    actual = logs[:, 1:] - logs[:, :1]
    assert_allclose(actual / np.linalg.norm(actual), expected / np.linalg.norm(expected), atol=1e-8)


@pytest.mark.parametrize("feature_count", [8, 100])
def test_correlation_shrinkage_equals_the_literal_discriminant(feature_count):
    X, y = make_genes(40, feature_count)
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    means = np.array([scaled[y == label].mean(axis=0) for label in (0, 1)])
    variances = np.mean([scaled[y == label].var(axis=0, ddof=1) for label in (0, 1)], axis=0)
    sds = np.sqrt(0.7 * variances + 0.3 / 16)
    shrunk = 0.4 * np.corrcoef((scaled - means[y]).T) + 0.6 * np.eye(feature_count)
    effects = (means[1] - means[0]) / sds
    direction = np.linalg.solve(shrunk, effects)
    direction *= effects @ effects / (effects @ direction)
    model = LAMDA(shrinkage=0.3, correlation_shrinkage=0.6).fit(X, y)
    expected = (scaled - means.mean(axis=0)) / sds @ direction / feature_count
    assert_allclose(logit(model.predict_proba(X)[:, 1]), expected, atol=1e-9)
    assert_allclose(model.explain(X).sum(axis=1), expected, atol=1e-9)


def test_panel_options_keep_frequency_weights_and_ignore_constants():
    X, y = make_mixed_frame(60, n_classes=3)
    weights = np.random.default_rng(0).integers(0, 4, 60)
    repeated = LAMDA(**PANEL_OPTIONS).fit(X.iloc[np.arange(60).repeat(weights)], y.repeat(weights))
    padded = X.assign(constant=0.1, empty=np.nan)
    weighted = LAMDA(**PANEL_OPTIONS).fit(padded, y, weights)
    assert_allclose(weighted.predict_proba(padded), repeated.predict_proba(X), atol=1e-9)


def test_class_offsets_leave_a_sample_without_values_undecided():
    X, y = make_genes(n_classes=3)
    model = LAMDA(**PANEL_OPTIONS).fit(X, y)
    assert model.class_offsets_.min() < -1e-4
    assert_allclose(model.predict_proba(np.full((1, 12), np.nan)), 1 / 3)


@pytest.mark.parametrize("connective", oracles.CONNECTIVES)
def test_class_offsets_multiply_the_adequacy(connective):
    X, y = make_genes(n_features=2)
    model = LAMDA(connective=connective).fit(X, y)
    expected = model.adequacy(X) * [0.5, 1]
    model.class_offsets_ = np.log([0.5, 1])
    assert_allclose(model.adequacy(X), expected)


@pytest.mark.parametrize(
    "data", [make_mixed_frame(n_classes=3), (add_names(make_genes()[0]), make_genes()[1])]
)
def test_signature_file_keeps_the_sigmoid_and_the_offsets(data, tmp_path):
    X, y = data
    model = LAMDA(**PANEL_OPTIONS).fit(X, y)
    Signature.from_estimator(model, X, y).save(tmp_path / "signature.json")
    actual = Signature.load(tmp_path / "signature.json").predict_proba(X)
    assert_allclose(actual, model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"scaling": "robust"},
        {"correlation_shrinkage": 2},
        {"correlation_shrinkage": 0.5, "connective": "minmax"},
        {"correlation_shrinkage": 0.5, "n_prototypes": 2},
        {"correlation_shrinkage": 0.5, "feature_weights": "learned"},
    ],
)
def test_invalid_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LAMDA(**options).fit(*make_genes())


def test_partial_fit_requires_statistics_that_accumulate():
    models = LAMDA(), LAMDA(scaling="sigmoid"), LAMDA(correlation_shrinkage=0.5)
    assert [hasattr(model, "partial_fit") for model in models] == [True, False, False]
