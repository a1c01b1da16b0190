import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sklearn_fuzzy as sf
from sklearn_fuzzy.signature import Signature

GENES = [f"g{number}" for number in range(24)]
PROBES = {name: f"GENE{number // 3}" for number, name in enumerate(GENES[:-2])}


def cohort(seed, *, n_classes=2, mixed=False, missing=False):
    random = np.random.default_rng(seed)
    codes = np.arange(90) % n_classes
    values = 9 + random.normal(size=(90, 24)) + codes[:, None] * np.linspace(0, 1, 24)
    if missing:
        values[random.random(values.shape) < 0.05] = np.nan
    X = pd.DataFrame(values, [f"patient {seed}-{n}" for n in range(90)], GENES)
    if mixed:
        X["stage"] = np.array(["I", "II", "III"])[codes + (random.random(90) < 0.3)]
        X["nodes"] = (codes == 1) ^ (random.random(90) < 0.1)
        size = 3 * codes + random.normal(size=90)
        X["size_upper"], X["size_lower"], X["constant"] = size + 1, size, 1.0
    return X, np.array(["good", "poor", "worst"])[codes]


def search(*parts, **options):
    return sf.SignatureCV(*parts, sizes=[4, 6], cv=2, random_state=0, **options)


def rough(*steps):
    classifier = sf.ANFISClassifier(random_state=0, max_iter=5)
    return make_pipeline(*steps, search(sf.FuzzyRoughSelector(), classifier))


PLAIN = {
    "membas": search,
    "intersym": lambda: make_pipeline(
        sf.IntervalNoise(random_state=1), sf.IntervalScaler(clip=True), sf.InterSym(6), sf.LAMDA()
    ),
    "noise after selection": lambda: make_pipeline(
        sf.MEMBAS(6), sf.IntervalNoise(random_state=1), sf.LAMDA(exigency=0.6)
    ),
    "rough": lambda: rough(sf.UnexpressedFilter(), sf.SignedLogNormalizer(log=True)),
    "references": lambda: make_pipeline(sf.ReferenceGeneNormalizer(n_references=4), search()),
    "smote": lambda: make_sampling_pipeline(
        sf.IntervalNoise(width="expected"), SMOTE(random_state=0), sf.InterSym(5), sf.LAMDA()
    ),
    "foreign selector and search": lambda: GridSearchCV(
        make_pipeline(SelectKBest(k=5), "passthrough", sf.LAMDA()), {"lamda__exigency": [0.5]}, cv=2
    ),
}
MIXED = {
    "every feature": lambda: sf.LAMDA(connective="minmax", exigency=0.3),
    "subtypes": lambda: sf.LAMDA(n_prototypes=2, shrinkage=0.3, feature_weights="learned"),
    "weights": lambda: sf.LAMDA(feature_weights="membas", exigency=0.8),
    "binomial": lambda: make_pipeline(sf.MEMBAS(8), sf.LAMDA(membership="binomial")),
    "distance": lambda: sf.LAMDA(membership="binomial_distance", connective="3pi"),
    "intervals": lambda: make_pipeline(sf.IntervalNoise(random_state=0), search(sf.InterSym())),
    "bells": lambda: make_pipeline(
        sf.MEMBAS(8), sf.ANFISClassifier(membership="bell", order=0, random_state=0, max_iter=5)
    ),
    "hedges": lambda: sf.NeuroFuzzyClassifier(hedges=True, random_state=0, max_iter=5),
    "levels": lambda: rough(sf.SignedLogNormalizer(), sf.FuzzyDiscretizer()),
    "labels": lambda: make_pipeline(sf.FuzzyDiscretizer(output="labels"), search()),
    "memberships": lambda: make_pipeline(sf.FuzzyDiscretizer(output="memberships"), search()),
    "probe means": lambda: make_pipeline(sf.ProbeCollapser(PROBES, unmapped="keep"), search()),
    "probe variance": lambda: make_pipeline(sf.ProbeCollapser(PROBES, method="variance"), search()),
    "best probes": lambda: make_pipeline(sf.BestProbeSelector(PROBES), search()),
}


def reloaded(tmp_path, model, X, y, **options):
    Signature.from_estimator(model, X, y, **options).save(tmp_path / "signature.json")
    return Signature.load(tmp_path / "signature.json")


def assert_same_scores(signature, model, new, given=None):
    own = new[signature.columns[::-1]]
    expected = model.predict_proba(new if given is None else given)
    np.testing.assert_allclose(signature.predict_proba(own), expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(signature.predict_proba(own[3:4]), expected[3:4], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("form", ["frame", "array", "float32"])
def test_scores_survive_saving(tmp_path, name, form):
    (X, y), (new, _) = cohort(0), cohort(1)
    if form == "float32":
        X, new = X.astype("float32"), new.astype("float32")
    given = new
    if form == "array":
        X, given, new = X.to_numpy(), new.to_numpy(), new.rename(columns=lambda g: "x" + g[1:])
    model = PLAIN[name]().fit(X, y)
    signature = reloaded(tmp_path, model, X, y)
    assert len(signature.columns) <= 10
    assert_same_scores(signature, model, new, given)


@pytest.mark.parametrize("name", MIXED)
def test_mixed_features_and_missing_values(tmp_path, name):
    (X, y), (new, _) = (cohort(seed, mixed=True, missing=True) for seed in (0, 1))
    new.loc[new.index[:5], "stage"] = "never seen"
    model = MIXED[name]().fit(X, y)
    assert_same_scores(reloaded(tmp_path, model, X, y), model, new)


@pytest.mark.parametrize("make", [search, rough, MIXED["hedges"]])
def test_three_classes(tmp_path, make):
    (X, y), (new, _) = cohort(0, n_classes=3), cohort(1, n_classes=3)
    model = sf.EquivocalZoneClassifier(make(), error_rate=0.2, cv=2, random_state=0).fit(X, y)
    calls = reloaded(tmp_path, model, X, y).predict(new)
    assert calls["call"].tolist() == model.predict(new).tolist()
    assert calls["equivocal"].tolist() == model.equivocal(new).tolist()
    np.testing.assert_allclose(calls["score_worst"], model.predict_proba(new)[:, 2], atol=1e-9)


@pytest.mark.parametrize("shift", [True, False])
@pytest.mark.parametrize("positive", ["good", "poor"])
def test_cut_offs_survive_saving(tmp_path, shift, positive):
    (X, y), (new, _) = cohort(0), cohort(1)
    inner = make_pipeline(sf.MEMBAS(2), sf.LAMDA())
    tuned = sf.SensitivityThresholdClassifier(
        inner, sensitivity=0.95, pos_label=positive, shift_scores=shift, cv=2
    )
    model = sf.EquivocalZoneClassifier(tuned, error_rate=0.05, cv=2).fit(X, y)
    signature = reloaded(tmp_path, model, X, y)
    calls = signature.predict(new)
    assert signature.pos_label == positive
    assert_same_scores(signature, model, new)
    assert calls["call"].tolist() == model.predict(new).tolist()
    assert calls["equivocal"].tolist() == model.equivocal(new).tolist()


def test_a_new_process_needs_only_the_file_and_its_genes(tmp_path):
    (X, y), (new, _) = cohort(0), cohort(1)
    models = {name: PLAIN[name]().fit(X, y) for name in ("membas", "intersym", "rough")}
    for name, model in models.items():
        signature = Signature.from_estimator(model, X, y)
        signature.save(tmp_path / f"{name}.json")
        new[signature.columns].to_parquet(tmp_path / f"{name}.parquet")
    script = """
import sys, pandas, sklearn_fuzzy.signature as s
for name in sys.argv[1:]:
    calls = s.Signature.load(name + ".json").predict(pandas.read_parquet(name + ".parquet"))
    calls.to_csv(name + ".csv")
assert not {"lifelines", "matplotlib", "imblearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, *models], cwd=tmp_path, check=True)
    for name, model in models.items():
        scores = pd.read_csv(tmp_path / f"{name}.csv")["score"]
        np.testing.assert_allclose(scores, model.predict_proba(new)[:, 1], rtol=0, atol=1e-9)


def test_the_file_holds_only_selected_genes_and_no_sample():
    X, y = cohort(0)
    model = make_pipeline(sf.IntervalNoise(), sf.InterSym(3), sf.LAMDA()).fit(X, y)
    text = Signature.from_estimator(model, X, y, provenance={"n": np.int64(3)}).to_json()
    assert {gene for gene in GENES if f'"{gene}"' in text} == set(model[1].selected_features_)
    assert "patient" not in text
    assert json.loads(text, parse_constant=pytest.fail)["provenance"]["n"] == 3


def test_numbers_as_column_names_are_kept():
    X, y = cohort(0)
    X.columns = range(7100, 7124)
    model = make_pipeline(sf.MEMBAS(3), sf.LAMDA()).fit(X, y)
    signature = Signature.from_estimator(model, X, y)
    assert signature.columns == [str(name) for name in X.columns[model[0].get_support()]]
    np.testing.assert_allclose(signature.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(SimpleImputer(), sf.LAMDA()), "SimpleImputer cannot be saved"),
        (make_pipeline(sf.MEMBAS(3), SVC()), "SVC cannot be saved"),
        (BaggingClassifier(sf.LAMDA(), 2), "BaggingClassifier cannot be saved"),
        (make_pipeline(sf.IntervalNoise(), sf.LAMDA(feature_types="numeric")), "bounds as two"),
    ],
)
def test_steps_that_cannot_be_saved(model, message):
    X, y = cohort(0)
    with pytest.raises(ValueError, match=message):
        Signature.from_estimator(model.fit(X, y), X, y)


def test_mistakes_in_saving():
    X, y = cohort(0)
    with pytest.raises(NotFittedError):
        Signature.from_estimator(search(), X, y)
    model = sf.LAMDA().fit(X, y)
    with pytest.raises(ValueError, match="training labels"):
        Signature.from_estimator(model, X, y == "poor")
    with pytest.raises(ValueError, match="threshold"):
        Signature.from_estimator(model, X, y, threshold=2)
    assert Signature.from_estimator(model, X, y, threshold=0.01, zone=(-0.01, 0.03)).rule.low == 0
    with pytest.raises(ValueError, match="only JSON values"):
        Signature.from_estimator(model, X, y, provenance={"model": model})
