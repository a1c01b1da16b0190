"""Conversion and validation of tables, labels and sample weights."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    ANFISClassifier,
    FuzzyRoughSelector,
    GenomicGradeIndex,
    InterSym,
    IntervalNoise,
    IntervalScaler,
    NeuroFuzzyClassifier,
    SignatureCV,
    TemplateClassifier,
    cross_evaluate,
)
from sklearn_fuzzy._table import as_table
from sklearn_fuzzy.exceptions import InputError
from tests.samples import add_names, make_bounds, make_genes, make_mixed_frame, name_bounds


def cross_evaluate_lamda(X, y):
    return cross_evaluate(LAMDA(), X, y, cv=2)


SUPERVISED = {
    "MEMBAS": MEMBAS().fit,
    "InterSym": InterSym().fit,
    "LAMDA": LAMDA().fit,
    "SignatureCV": SignatureCV(random_state=0).fit,
    "SignatureCV with SelectKBest": SignatureCV(SelectKBest(), sizes=[2], random_state=0).fit,
    "cross_evaluate": cross_evaluate_lamda,
}
FITS = SUPERVISED | {"IntervalNoise": IntervalNoise().fit, "IntervalScaler": IntervalScaler().fit}


def fit_predict_scores(X, y, **options):
    return LAMDA(**options).fit(X, y).predict_proba(X)


def convert_to_pandas_intervals(X):
    size = pd.arrays.IntervalArray.from_arrays(X["size_lower"], X["size_upper"], closed="both")
    return X.drop(columns="size_upper").rename(columns={"size_lower": "size"}).assign(size=size)


TABLE_FORMATS = {
    "polars": pl.from_pandas,
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "pandas intervals": convert_to_pandas_intervals,
    "nullable dtypes": lambda X: X.convert_dtypes(),
    "arrow dtypes": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.astype(object),
    "bounds apart": lambda X: X[[*X.columns.drop("size_upper"), "size_upper"]],
    "upper bound first": lambda X: X[["size_upper", *X.columns.drop("size_upper")]],
    "unused category": lambda X: X.assign(stage=X["stage"].cat.add_categories("unknown")),
}


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
def test_table_formats_give_equal_models(table_format):
    X, y = make_mixed_frame()
    table = TABLE_FORMATS[table_format](X)
    for model in (
        LAMDA(),
        make_pipeline(MEMBAS(4), LAMDA()),
        make_pipeline(IntervalScaler(), IntervalNoise(random_state=0), InterSym(5), LAMDA()),
        SignatureCV(sizes=[2, 5], cv=2, random_state=0),
    ):
        expected = model.fit(X, y).predict_proba(X)
        assert_allclose(model.fit(table, y).predict_proba(table), expected)


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
@pytest.mark.parametrize("step", [MEMBAS(4), IntervalNoise(), IntervalScaler()], ids=repr)
def test_output_columns_match_get_feature_names_out(table_format, step):
    X, y = make_mixed_frame()
    output = step.fit_transform(TABLE_FORMATS[table_format](X), y)
    assert_array_equal(output.columns, step.get_feature_names_out())


def test_get_support_has_one_entry_per_input_column():
    X, y = make_mixed_frame()
    selector = MEMBAS(1).fit(convert_to_pandas_intervals(X)[["marker", "size", "site"]], y)
    assert selector.get_support().tolist() == [False, True, False]
    assert selector.get_feature_names_out().tolist() == ["size_lower", "size_upper"]


def test_polars_nulls_are_missing_values():
    X, y = make_genes(missing=0.1)
    assert_allclose(fit_predict_scores(pl.from_pandas(add_names(X)), y), fit_predict_scores(X, y))


def test_categories_are_matched_by_value():
    X, y = make_mixed_frame()
    model = LAMDA().fit(X, y)
    reordered = X.assign(stage=X["stage"].cat.reorder_categories(["late", "early", "middle"]))
    assert_array_equal(model.adequacy(reordered), model.adequacy(X))
    assert_array_equal(model.adequacy(pl.from_pandas(X)), model.adequacy(X))


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical.from_codes(np.arange(-1, 127), np.arange(127)[::-1]),
        pd.Categorical(["b", None, "a"], categories=["c", "b", "a"]),
        np.array([True, False, True]),
        pd.array(["b", None, "a"], dtype="string"),
    ],
    ids=["127 levels", "unused level", "boolean", "string"],
)
def test_table_round_trip_preserves_categories(column):
    X = pd.DataFrame({"first": column, "number": 1.5, "last": column[::-1]})
    actual = as_table(X).to_frame()
    assert actual.columns.tolist() == X.columns.tolist()
    assert actual.astype(object).where(actual.notna(), None).to_numpy().tolist() == (
        X.astype(object).where(X.notna(), None).to_numpy().tolist()
    )


def test_feature_types_mapping_overrides_dtypes():
    X, y = make_mixed_frame(missing=0)
    coded = X.assign(stage=X["stage"].cat.codes * 10, site=(X["site"] == "left") * 1, treated=0)
    expected = fit_predict_scores(X.drop(columns="treated"), y)
    by_name = {"stage": "categorical", "site": "categorical"}
    assert_allclose(fit_predict_scores(coded, y, feature_types=by_name), expected)
    by_position = dict.fromkeys([0, 1, 5, 6], "interval") | dict.fromkeys([3, 8], "categorical")
    assert_allclose(fit_predict_scores(coded.to_numpy(), y, feature_types=by_position), expected)
    assert_allclose(
        fit_predict_scores(X.assign(treated=0).to_numpy(), y, feature_types=by_position), expected
    )
    # A selector hands the types on, so the next step needs no declaration.
    for table, types in ((coded, by_name), (coded.to_numpy(), by_position)):
        pipeline = make_pipeline(MEMBAS(7, feature_types=types), LAMDA()).fit(table, y)
        assert_allclose(pipeline.predict_proba(table), expected)


def test_feature_types_matches_integer_column_labels():
    X, y = make_genes(n_features=3)
    model = LAMDA(feature_types={1: "categorical"}).fit(pd.DataFrame(X > 0, None, [1, 2, 3]) * 1, y)
    assert list(model.schema_.levels) == [0]


def test_masked_values_are_missing():
    X, y = make_genes(missing=0.1)
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999)
    assert_array_equal(fit_predict_scores(masked, y), fit_predict_scores(X, y))


@pytest.mark.parametrize("model", [LAMDA(), make_pipeline(MEMBAS(), LAMDA())], ids=repr)
def test_failed_refit_discards_previous_model(model):
    X, y = make_genes()
    model.fit(X, y)
    with pytest.raises(InputError, match="one class"):
        model.fit(X[:, :3], np.zeros(40))
    with pytest.raises(AttributeError):
        model.predict(X[:, :3])


def test_pairing_can_be_turned_off_and_needs_both_bounds():
    X, y = make_genes(n_features=2)
    frame = pd.DataFrame(X, columns=["g_lower", "g_upper"])
    assert_allclose(fit_predict_scores(frame, y, feature_types="numeric"), fit_predict_scores(X, y))
    assert_allclose(
        fit_predict_scores(frame.rename(columns={"g_upper": "h_upper"}), y),
        fit_predict_scores(X, y),
    )


def test_interval_with_one_missing_bound_is_missing():
    X, y = make_mixed_frame()
    half, whole = X.copy(), X.copy()
    half.iloc[:3, 0] = half.iloc[3:6, 1] = whole.iloc[:6, :2] = np.nan
    assert_array_equal(fit_predict_scores(half, y), fit_predict_scores(whole, y))


def test_fit_rejects_unnamed_bounds():
    X, y = make_genes(n_features=10, missing=0.1)
    imputed = make_pipeline(IntervalNoise(), SimpleImputer(), InterSym(3), LAMDA())
    with pytest.raises(InputError, match=r'feature_types="interval".*feature_types="numeric"'):
        imputed.fit(X, y)
    assert len(imputed.set_output(transform="pandas").fit(X, y)[2].weights_) == 10
    with pytest.raises(InputError, match="lost their names"):
        LAMDA().fit(make_bounds(X), y)
    for ordinary in (
        make_bounds(X[:, :9]),
        make_bounds(X, 0),
        np.vstack([make_bounds(X)[1:], -np.arange(20)]),
    ):
        assert LAMDA().fit(ordinary, y).schema_.all_numeric
    SignatureCV(MEMBAS(feature_types="numeric"), sizes=[20]).fit(make_bounds(X), y).predict(
        make_bounds(X)
    )


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("row", [0, 33])
def test_inverted_interval_error_names_feature_and_row(fit, row):
    X, y = make_genes(n_features=20)
    bounds = name_bounds(make_bounds(X))
    bounds.loc[row, "g17_lower"] = 99
    with pytest.raises(InputError, match=rf"'g17' in row {row} has"):
        FITS[fit](bounds, y)


@pytest.mark.parametrize("fit", FITS)
def test_infinity_error_names_column_and_row(fit):
    X, y = make_genes(n_features=20)
    X[33, 17] = -np.inf
    with pytest.raises(InputError, match=r"'x17', row 33\."):
        FITS[fit](X, y)
    with pytest.raises(InputError, match=r"'g17', row 33 \(sample 'patient33'\)"):
        FITS[fit](add_names(X), y)


@pytest.mark.parametrize("value", [-2e150, 1e300])
@pytest.mark.parametrize("model", [LAMDA(), MEMBAS(1), SignatureCV(sizes=[1])], ids=repr)
def test_training_values_whose_variance_could_overflow_are_refused(model, value):
    X, y = make_genes(n_features=20)
    X[33, 17] = value
    with pytest.raises(InputError, match=r"too large .* 'x17', row 33\."):
        model.fit(X, y)
    with pytest.raises(InputError, match=r"too large .* 'g17_lower', row 33\."):
        model.fit(name_bounds(make_bounds(X)), y)


def test_scores_are_scale_invariant_up_to_max_magnitude():
    X, y = make_genes()
    large = X / np.abs(X).max() * 1e150
    expected = LAMDA().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(LAMDA().fit(large, y).predict_proba(large), expected)


@pytest.mark.parametrize(
    ("model", "scale"),
    [
        (LAMDA(), 1e-170),
        (make_pipeline(MEMBAS(3), LAMDA()), 1e-170),
        (TemplateClassifier(3), 1e-170),
        (GenomicGradeIndex(3), 1e-170),
        (ANFISClassifier(random_state=0), 5e-324),
        (NeuroFuzzyClassifier(random_state=0), 5e-324),
        (make_pipeline(FuzzyRoughSelector(3), LAMDA()), 1e-310),
        (make_pipeline(IntervalScaler(), LAMDA()), 1e-310),
    ],
    ids=repr,
)
def test_underflowing_feature_is_constant(model, scale):
    X, y = make_genes(n_features=4)
    extended = np.column_stack([X, y * scale])
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    expected = getattr(model.fit(X, y), method)(X)
    assert_allclose(getattr(model.fit(extended, y), method)(extended), expected, atol=1e-9)


@pytest.mark.parametrize("model", [LAMDA(), SignatureCV(sizes=[1])], ids=repr)
def test_predict_rejects_invalid_samples(model):
    X, y = make_mixed_frame()
    model.fit(X, y)
    for bad, message in [
        (X.assign(marker=np.inf), "infinity: column 'marker'"),
        (X.assign(dose_lower=99), "interval 'dose'"),
        (X.assign(age="old"), "'age' should hold numbers, but row 0 is 'old'"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(bad)
    with pytest.raises(ValueError, match="missing:\n- age"):
        model.predict(X.drop(columns="age"))
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[X.columns[::-1]])


def test_fit_rejects_inverted_interval_in_fungi_table(data_dir):
    table = pd.read_csv(data_dir / "interval" / "fungi.csv")
    with pytest.raises(InputError, match=r"interval '.+' in row \d+"):
        InterSym().fit(table.filter(regex="_(lower|upper)$"), table["label"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X: X.assign(size=1.0), {}, "Two features are named 'size'"),
        (lambda X: X.rename(columns={"age": "site"}), {}, "Two columns are named 'site'"),
        (lambda X: X.assign(day=pd.Timestamp("2020-01-01")), {}, "'day' holds datetime"),
        (lambda X: X.assign(age=["?", *X["age"][1:]]), {}, "'age' holds mixed"),
        (lambda X: X, {"feature_types": {"grade": "numeric"}}, "names 'grade'"),
        (lambda X: X, {"feature_types": {"age": "real"}}, r"feature_types\['age'\]"),
        (lambda X: X, {"feature_types": {"age": "interval"}}, "'age' has no upper bound"),
        (lambda X: X, {"feature_types": "numeric"}, "'stage' should hold numbers"),
    ],
)
def test_invalid_column_error_names_column(change, options, message):
    X, y = make_mixed_frame()
    with pytest.raises(InputError, match=message):
        LAMDA(**options).fit(change(X), y)


@pytest.mark.parametrize("fit", FITS)
def test_sparse_input_is_refused(fit):
    X, y = make_genes()
    with pytest.raises(TypeError, match="toarray"):
        FITS[fit](sparse.csr_array(X), y)


LABELS = {
    "text": lambda y: np.array(["good", "poor"])[y],
    "list": lambda y: [["good", "poor"][code] for code in y],
    "boolean": lambda y: y == 1,
    "nullable boolean": lambda y: pd.Series(y == 1, dtype="boolean"),
    "nullable integer": lambda y: pd.Series(2 * y + 1, dtype="Int64"),
    "objects": lambda y: (2 * y + 1).astype(object),
    "float": lambda y: 2.0 * y - 1,
    "categorical": lambda y: pd.Categorical.from_codes(y + 1, ["unused", "good", "poor"]),
    "string series": lambda y: pd.Series(np.array(["good", "poor"])[y], dtype="string"),
    "polars": lambda y: pl.Series(np.array(["good", "poor"])[y], dtype=pl.Categorical),
}


@pytest.mark.parametrize("kind", LABELS)
def test_label_dtypes_give_equal_predictions(kind):
    X, y = make_genes()
    labels = LABELS[kind](y)
    values = np.array([np.asarray(labels)[y == code][0] for code in (0, 1)])
    for model in (LAMDA(), SignatureCV(sizes=[3], cv=2, random_state=0)):
        calls = model.fit(X, y).predict(X)
        assert model.fit(X, labels).predict(X).tolist() == values[calls].tolist()
    actual, expected = (cross_evaluate(LAMDA(), X, t, cv=2, random_state=0) for t in (labels, y))
    assert actual.metrics == expected.metrics


@pytest.mark.parametrize("fit", SUPERVISED)
def test_fit_rejects_invalid_labels(fit):
    X, y = make_genes()
    for labels, message in [
        (np.zeros(40), "only one class"),
        (np.where(np.arange(40) == 5, np.nan, y), "row 5 is missing"),
        (pd.Series(["good", None] * 20), "row 1 is missing"),
        (["good", "poor", np.nan, "poor"] * 10, "row 2 is missing"),
        (pd.Series(["good", 1] * 20), "mixes text and numbers"),
        (X[:, 0], "continuous"),
        (y[1:], "inconsistent numbers of samples"),
    ]:
        with pytest.raises(InputError, match=message):
            SUPERVISED[fit](X, labels)


def test_classifier_rejects_survival_target():
    X, event = make_genes()
    y = np.array([(flag, 1.0 + row) for row, flag in enumerate(event)], dtype="?,f8")
    with pytest.raises(InputError, match="y is a survival target"):
        ANFISClassifier().fit(X, y)


@pytest.mark.parametrize("fit", SUPERVISED)
def test_samples_are_matched_by_position_unless_their_names_disagree(fit):
    X, y = make_genes()
    X = add_names(X)
    SUPERVISED[fit](X, pd.Series(y))
    SUPERVISED[fit](X.reset_index(drop=True), pd.Series(y, X.index))
    for index in (X.index, pd.Index(np.arange(100, 140))):
        with pytest.raises(InputError, match="different order"):
            SUPERVISED[fit](X.set_axis(index), pd.Series(y, index[::-1]))


def test_fit_rejects_invalid_sample_weights():
    X, y = make_genes()
    for weights, message in [
        (np.r_[1, -1, np.ones(38)], "row 1 has -1"),
        (np.r_[np.nan, np.ones(39)], "row 0 has nan"),
        (np.ones(3), "shape"),
        (y, "only one class"),
        (pd.Series(1, add_names(X).index[::-1]), "different order"),
    ]:
        with pytest.raises(InputError, match=message):
            LAMDA().fit(add_names(X), y, weights)
