import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import brier_score_loss
from sklearn.utils.class_weight import compute_sample_weight

from sklearn_fuzzy import LAMDA
from tests import oracles
from tests.samples import (
    EXAMPLE_X,
    EXAMPLE_Y,
    LAYOUTS,
    add_names,
    make_bounds,
    make_genes,
    make_mixed_frame,
    name_bounds,
)

connectives = pytest.mark.parametrize("connective", oracles.CONNECTIVES)
memberships = pytest.mark.parametrize("membership", oracles.MEMBERSHIPS)
pytestmark = pytest.mark.filterwarnings("ignore:Most training samples tie")


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


def make_subtypes(n_samples, seed):
    """Two classes with the same mean and spread, on the corners of a square."""
    random = np.random.default_rng(seed)
    corners = random.integers(0, 2, (n_samples, 2))
    return corners + random.normal(0, 0.1, corners.shape), corners[:, 0] ^ corners[:, 1]


@pytest.mark.parametrize(
    ("membership", "expected"),
    [
        ("gaussian", [[0.464502, 0.097874], [0.610137, 0.429329], [0.522246, 0.487267]]),
        ("binomial", [[0.486421, 0.327207], [0.491106, 0.342619], [0.477494, 0.344064]]),
        ("interval", [[0.608220, 0.476710], [0.619909, 0.494455], [0.625000, 0.508333]]),
    ],
)
def test_worked_example_holds(membership, expected):
    X, new = EXAMPLE_X, np.array([[3, 8, 5]])
    if membership == "interval":
        X, new, membership = name_bounds(make_bounds(X)), name_bounds(make_bounds(new)), "gaussian"
    marginal = oracles.marginal_adequacy(X, EXAMPLE_Y, new, membership)
    settings = [("geometric", 1), ("geometric", 0.5), ("minmax", 0.5)]
    for (connective, exigency), adequacy in zip(settings, expected, strict=True):
        model = LAMDA(membership=membership, connective=connective, exigency=exigency)
        assert_allclose(model.fit(X, EXAMPLE_Y).adequacy(new), [adequacy], atol=1e-6)
        literal = oracles.global_adequacy(marginal, connective, exigency)
        assert_allclose(literal, [adequacy], atol=1e-6)


@memberships
@connectives
@pytest.mark.parametrize(("n_classes", "n_samples"), [(2, 30), (3, 45)])
def test_adequacy_of_mixed_tables_equals_the_oracle(membership, connective, n_classes, n_samples):
    X, y = make_mixed_frame(n_samples, n_classes=n_classes)
    new, _ = make_mixed_frame(19, n_classes=n_classes, seed=1)
    marginal = oracles.marginal_adequacy(X, y, new, membership, non_informative=True)
    for exigency in (0, 0.3, 1):
        model = LAMDA(membership=membership, connective=connective, exigency=exigency).fit(X, y)
        adequacy = oracles.global_adequacy(marginal, connective, exigency)
        adequacy, flat = adequacy[:, :-1], adequacy[:, -1]
        assert_close(model.adequacy(new), adequacy)
        total = adequacy.sum(axis=1, keepdims=True)
        shares = np.where(total > 0, adequacy / np.maximum(total, 1e-300), 1 / n_classes)
        assert_close(model.predict_proba(new), shares)
        assert_array_equal(model.predict(new), shares.argmax(axis=1))
        assert_array_equal(model.unrecognized(new), adequacy.max(axis=1) <= flat)
    assert_close(model.marginal_adequacy(new), marginal[:, :-1])


@pytest.mark.parametrize("shape", [(15, 17), (16, 16), (17, 15), (2049, 2), (6200, 17)])
def test_adequacy_is_exact_at_block_and_tile_boundaries(shape):
    X, y = make_genes(*shape, missing=0.01)
    for table in (X, np.asfortranarray(X), name_bounds(make_bounds(X, np.abs(X)))):
        model, marginal = LAMDA().fit(table, y), oracles.marginal_adequacy(table, y, table)
        assert_close(model.marginal_adequacy(table), marginal)
        assert_close(model.adequacy(table)[-40:], oracles.global_adequacy(marginal[-40:]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_adequacy_ignores_layout_and_dtype(layout):
    X, y = make_genes(35, 18)
    X = (X * 20).round()
    held = LAYOUTS[layout](X)
    assert_close(LAMDA().fit(held, y).marginal_adequacy(held), oracles.marginal_adequacy(X, y, X))


@memberships
def test_single_sample_and_boundary_classes_equal_the_oracle(membership):
    X, y, new = [[0, 3], [0, 1], [0, 2], [1, 2.5]], [0, 0, 0, 1], [[0, 2.49], [0.01, 3], [1, 1]]
    model = LAMDA(membership=membership).fit(X, y)
    assert_close(model.marginal_adequacy(new), oracles.marginal_adequacy(X, y, new, membership))


def test_shrinkage_equals_the_oracle():
    X, y = make_mixed_frame()
    expected = oracles.marginal_adequacy(X, y, X, shrinkage=0.75)
    assert_close(LAMDA(shrinkage=0.75).fit(X, y).marginal_adequacy(X), expected)


@pytest.mark.parametrize(
    ("connective", "exigency"),
    [("geometric", 1), ("geometric", 0.5), ("minmax", 1), ("3pi", 1), ("product", 1)],
)
def test_whole_genome_does_not_underflow(connective, exigency):
    X, y = make_genes(18, 25_000)
    X += 2 * y[:, None]
    model = LAMDA(connective=connective, exigency=exigency).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(("connective", "exigency"), [("lukasiewicz", 1), ("product", 0.5)])
def test_saturation_gives_equal_scores_and_a_warning(connective, exigency):
    X, y = make_genes(20, 300)
    with pytest.warns(UserWarning, match="Most training samples tie"):
        model = LAMDA(connective=connective, exigency=exigency).fit(X, y)
    assert_allclose(model.predict_proba(X), 0.5)
    assert_array_equal(model.predict(X), 0)


@connectives
@pytest.mark.parametrize("n_prototypes", [1, 2])
def test_sample_without_values_gets_equal_scores(connective, n_prototypes):
    X, y = make_genes(n_classes=3)
    model = LAMDA(connective=connective, exigency=0.5, n_prototypes=n_prototypes).fit(X, y)
    assert_allclose(model.predict_proba(np.full((1, 12), np.nan)), 1 / 3)


def test_unseen_category_is_missing():
    X, y = make_mixed_frame()
    model = LAMDA().fit(X, y)
    missing = model.adequacy(X.assign(site=None))
    assert_array_equal(model.adequacy(X.assign(site="both")), missing)
    assert_close(missing, LAMDA().fit(X.drop(columns="site"), y).adequacy(X.drop(columns="site")))


@connectives
@pytest.mark.parametrize("weights", [None, "rank", "learned"])
def test_uninformative_features_change_nothing(connective, weights):
    X, y = make_genes(n_features=2)
    useless = {"zero": 0, "empty": np.nan, "half": np.where(y, X[:, 0], np.nan), "level": "same"}
    model = LAMDA(connective=connective, exigency=0.5, feature_weights=weights)
    expected = model.fit(X, y).predict_proba(X)
    model.fit(add_names(X).assign(**useless), y)
    assert_close(
        model.predict_proba(add_names(X).assign(zero=3, empty=1, half=2, level="b")), expected
    )


@memberships
@connectives
def test_far_samples_score_as_at_the_edge_of_the_training_range(membership, connective):
    X, y = make_genes(n_features=3)
    far = np.array([[1e9, -1e9, 1e200], [-50, -50, -50]])
    model = LAMDA(membership=membership, connective=connective, exigency=0.5).fit(X, y)
    edge = np.clip(far, X.min(axis=0), X.max(axis=0))
    assert_close(model.predict_proba(far), model.predict_proba(edge))
    assert_allclose(model.predict_proba(far).sum(axis=1), 1)
    assert ((model.marginal_adequacy(far) >= 0) & (model.marginal_adequacy(far) <= 1)).all()


@pytest.mark.parametrize("options", [{}, {"n_prototypes": 3, "feature_weights": "membas"}])
def test_scores_ignore_units(options):
    X, y = make_genes(n_features=5)
    rescaled = X * [1e6, 1e-3, 1e-100, 1e100, 1] + [5e6, -1, 0, 0, 1e5]
    expected = LAMDA(**options).fit(X, y).predict_proba(X)
    assert_close(LAMDA(**options).fit(rescaled, y).predict_proba(rescaled), expected)


def test_sample_weights_are_frequencies():
    X, y = make_mixed_frame(n_classes=3)
    counts = np.random.default_rng(0).integers(0, 4, len(y)) * (X["stage"] != "late").to_numpy()
    rows = np.repeat(np.arange(len(y)), counts)
    for weights in (None, "membas", "learned"):
        weighted = LAMDA(feature_weights=weights).fit(X, y, counts)
        repeated = LAMDA(feature_weights=weights).fit(X.iloc[rows], y[rows])
        assert_allclose(weighted.adequacy(X), repeated.adequacy(X), atol=1e-7)


@pytest.mark.parametrize("weight", [1 / 40, 1e-9])
def test_small_sample_weights_give_the_population_sd(weight):
    X, y = make_genes()
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    model = LAMDA().fit(X, y, np.full(40, weight))
    assert_close(model.prototypes_.extents, [scaled[y == label].std(axis=0) for label in (0, 1)])


@memberships
@pytest.mark.parametrize("batch_size", [1, 7])
def test_partial_fit_equals_fit(membership, batch_size):
    X, y = make_mixed_frame(21, n_classes=3)
    order = np.lexsort((X["site"], y))  # Classes and categories arrive late.
    X, y, weights = X.iloc[order], y[order], np.random.default_rng(0).random(21) * 3
    model = LAMDA(membership=membership, exigency=0.7)
    for start in range(0, len(y), batch_size):
        rows = slice(start, start + batch_size)
        model.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
        assert_allclose(model.predict_proba(X[:2]).sum(axis=1), 1)
    whole = LAMDA(membership=membership, exigency=0.7).fit(X, y, weights)
    assert_close(model.marginal_adequacy(X), whole.marginal_adequacy(X))
    assert_close(model.predict_proba(X), whole.predict_proba(X))


def test_partial_fit_continues_fit_and_survives_a_refused_batch():
    X, y = make_mixed_frame()
    model = LAMDA().fit(X[:20], y[:20])
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(X[20:].assign(age=np.inf, site="both"), y[20:])
    with pytest.raises(ValueError, match="the classes are"):
        model.partial_fit(X[20:], y[20:] + 1)
    assert_close(model.partial_fit(X[20:], y[20:]).adequacy(X), LAMDA().fit(X, y).adequacy(X))


def test_batch_of_weight_zero_changes_nothing():
    X, y = make_mixed_frame()
    model = LAMDA().fit(X[:20], y[:20])
    before = model.adequacy(X)
    assert_array_equal(model.partial_fit(X[20:], y[20:], None, np.zeros(20)).adequacy(X), before)


@connectives
def test_feature_weight_is_the_number_of_times_that_it_counts(connective):
    X, y = make_mixed_frame()
    counts = [2, 0, 1, 3, 1, 0, 1]
    marginal = np.repeat(oracles.marginal_adequacy(X, y, X), counts, axis=2)
    model = LAMDA(connective=connective, exigency=0.6, feature_weights=counts).fit(X, y)
    assert_close(model.adequacy(X), oracles.global_adequacy(marginal, connective, 0.6))


def test_feature_weights_follow_names_or_margins():
    X, y = make_genes(n_features=3)
    by_name = pd.Series({"g2": 3, "other": 9, "g0": 1, "g1": 2})
    assert_array_equal(
        LAMDA(feature_weights=by_name).fit(add_names(X), y).feature_weights_, [1, 2, 3]
    )
    margins = np.maximum(oracles.margins(X, y), 0)
    assert_close(
        LAMDA(feature_weights="membas").fit(X, y).feature_weights_, margins / margins.max()
    )
    ranks = pd.Series(margins).rank(ascending=False)
    assert_close(
        LAMDA(feature_weights="rank").fit(X, y).feature_weights_, (margins > 0) / ranks**0.5
    )


def test_learned_weights_discount_copies_of_a_weak_feature():
    X, y = make_genes(600, 3)
    X = X[:, [0] + [2] * 12]
    plain, learned = (
        LAMDA(feature_weights=rule).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for rule in (None, "learned")
    )
    assert learned > plain + 0.05


def test_learned_centers_subtract_a_level_that_features_share():
    rng = np.random.default_rng(0)
    y = np.arange(800) % 2
    X = rng.normal(0, 2, (800, 1)) + rng.normal(0, 0.3, (800, 2)) + np.outer(y, [1.5, 0])
    plain, learned = (
        LAMDA(feature_weights=rule).fit(X[:400], y[:400]).score(X[400:], y[400:])
        for rule in (None, "learned")
    )
    assert plain < 0.75
    assert learned > 0.9


def test_learned_centers_minimize_the_penalized_cross_entropy():
    X, y = make_mixed_frame(60, n_classes=3, missing=0.1)
    start = LAMDA(n_prototypes=2, shrinkage=0.5).fit(X, y).prototypes_
    model = LAMDA(n_prototypes=2, shrinkage=0.5, feature_weights="learned").fit(X, y)
    best, gaussian = model.prototypes_, start.forms == 0
    own = model.classes_[model.prototype_classes_] == np.asarray(y)[:, None]

    def loss(centers):
        model.prototypes_ = best._replace(centers=centers)
        adequacy = np.nanprod(model.marginal_adequacy(X) ** model.feature_weights_, axis=2)
        odds = adequacy * model.prototype_weights_
        errors = np.log(odds.sum(axis=1) / (odds * own).sum(axis=1))
        moves = ((centers - start.centers) / start.extents)[:, gaussian]
        return compute_sample_weight("balanced", y) @ errors + 3 * np.square(moves).sum()

    assert_array_equal(best.centers[:, ~gaussian], start.centers[:, ~gaussian])
    least = loss(best.centers)
    assert least < loss(start.centers)
    for step in np.random.default_rng(0).normal(0, 1e-3, (10, *best.centers.shape)) * gaussian:
        assert least < min(loss(best.centers + step), loss(best.centers - step))


@connectives
def test_several_prototypes_separate_subtypes(connective):
    train, test = make_subtypes(200, 0), make_subtypes(200, 1)
    assert LAMDA(connective=connective).fit(*train).score(*test) < 0.8
    model = LAMDA(connective=connective, n_prototypes=2).fit(*train)
    assert model.score(*test) > 0.9
    assert model.adequacy(test[0]).max() <= 1


def test_prototype_count_is_limited_by_the_samples():
    X, y = make_mixed_frame(8, missing=0.3)
    model = LAMDA(n_prototypes=20, feature_weights="learned").fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@memberships
@pytest.mark.parametrize("exigency", [0, 0.5, 1])
@pytest.mark.parametrize("weights", [None, "rank"])
def test_contributions_sum_to_the_logit_of_the_score(membership, exigency, weights):
    X, y = make_mixed_frame()
    model = LAMDA(membership=membership, exigency=exigency, feature_weights=weights).fit(X, y)
    terms = model.explain(X)
    assert terms.index.equals(X.index)
    assert terms.columns.tolist() == ["size", "age", "stage", "marker", "dose", "treated", "site"]
    assert_close(terms.sum(axis=1, skipna=False), logit(model.predict_proba(X)[:, 1]))
    assert (terms["age"][X["age"].isna()] == 0).all()
    assert_close(model.explain(X, pos_label=0), -terms)


def test_contributions_favor_the_predicted_class():
    X, y = make_mixed_frame(n_classes=3)
    model = LAMDA().fit(X, y)
    ranked = np.sort(model.adequacy(X), axis=1)
    assert_close(model.explain(X).sum(axis=1), np.log(ranked[:, -1] / ranked[:, -2]))


def test_other_connectives_are_explained_by_leaving_a_feature_out():
    X, y = make_mixed_frame()
    model = LAMDA(connective="minmax", exigency=0.5).fit(X, y)
    with_age, without = (model.predict_proba(table)[:, 1] for table in (X, X.assign(age=np.nan)))
    assert_close(model.explain(X)["age"], logit(with_age) - logit(without))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_improves_the_scores(method):
    X, y = make_mixed_frame(400)
    calibrated = CalibratedClassifierCV(LAMDA(), method=method, cv=3).fit(X[:300], y[:300])
    ours, theirs = (
        brier_score_loss(y[300:], model.predict_proba(X[300:])[:, 1])
        for model in (LAMDA().fit(X[:300], y[:300]), calibrated)
    )
    assert theirs < ours


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("exigency", 1.1),
        ("exigency", np.nan),
        ("connective", "and"),
        ("membership", None),
        ("n_prototypes", 0),
        ("feature_weights", "best"),
        ("feature_weights", [1, 2]),
        ("feature_weights", [-1] * 12),
        ("feature_weights", {"x0": 1}),
    ],
)
def test_invalid_option_is_named(option, value):
    with pytest.raises(ValueError, match=option):
        LAMDA(**{option: value}).fit(*make_genes())
