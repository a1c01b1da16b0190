import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test

from sklearn_fuzzy import LAMDA, InputError, SignatureCV, cross_evaluate
from sklearn_fuzzy._methods.sampling import ResampledClassifier
from sklearn_fuzzy._table import as_table
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.study import run_example
from tests.study.common import DATA, GENES, QUICK, SURVIVAL, run_grade_study


def assert_rows_agree(study):
    rows, positive = study.predictions, study.results["classes"]["positive"]
    assert ((rows["score"] >= rows["threshold"]) == (rows["call"] == positive)).all()
    assert (rows["score"].between(rows["zone_low"], rows["zone_high"]) == rows["equivocal"]).all()


def test_study_cross_validates_training_samples_and_scores_the_rest_by_the_final_model():
    study = run_grade_study(repeats=2)
    trained = (DATA.clinical["grade"] != 2).to_numpy()
    X, y = DATA.expression[trained], DATA.clinical["grade"][trained]
    expected = cross_evaluate(SignatureCV(random_state=0), X, y, cv=study.evaluation.splits)
    final = SignatureCV(random_state=0).fit(X, y)
    scores = study.predictions["score"]
    np.testing.assert_allclose(scores[trained], expected.scores)
    np.testing.assert_allclose(
        scores[~trained], final.predict_proba(DATA.expression[~trained])[:, 1]
    )
    assert study.results["held_out"]["auc"] == pytest.approx(expected.metrics["auc"])
    assert study.results["signature"] == list(final.selected_features_)
    assert study.results["n_samples"] == trained.sum()
    assert study.results["verdict"].startswith("No verdict")
    assert_rows_agree(study)
    rising = X[y == 3].mean() > X[y == 1].mean()
    assert (
        (study.signature["direction"] == "up") == rising[study.signature["feature"]].array
    ).all()


def test_study_scores_a_positive_class_that_sorts_first():
    study = run_grade_study(positive=1, negative=3)
    means = study.predictions.groupby("observed")["score"].mean()
    assert means["1"] > 0.5 > means["3"]


def test_study_never_uses_named_columns_as_features():
    table = DATA.expression.join(DATA.clinical)
    for clinical in (None, DATA.clinical.iloc[::-1]):
        study = run_grade_study(
            table, clinical, **SURVIVAL, covariates=["AGE"], exclude=["size_cm"]
        )
        assert list(study.cohort.table.schema.names) == GENES


def test_study_reads_labels_in_any_letter_case():
    words = DATA.clinical["grade"].map({1: "good", 2: None, 3: "poor"})
    words.iloc[::7] = words.iloc[::7].str.upper() + " "
    study = run_grade_study(clinical=words.to_frame(), positive="Poor", negative=None)
    np.testing.assert_allclose(study.predictions["score"], run_grade_study().predictions["score"])
    assert set(study.predictions["call"]) == {"good", "poor"}


def test_unnamed_outcomes_in_a_merged_table_are_left_out_unless_included():
    outcomes = ["os_days", "t.dmfs", "Vital Status", "OverallSurvival", "Follow-up", "status"]
    outcomes += ["DMFSTime", "time (months)", "cens", "GRADE_num"]
    features = ["OS9", "WDR83OS", "TIMELESS", "Age (years)", "er_status", "upgraded"]
    clean = DATA.expression.iloc[:, : len(features)].set_axis(features, axis=1)
    grade = DATA.clinical["grade"]
    merged = clean.assign(grade=grade, **dict.fromkeys(outcomes, (grade == 3) * 1.0))
    study = run_grade_study(merged, None)
    assert study.results["n_features"] == len(features)
    assert study.results["held_out"] == run_grade_study(clean).results["held_out"]
    assert all(repr(name) in study.results["notes"][0] for name in outcomes)
    assert run_grade_study(merged, None, include=["OS_days"]).results["signature"][0] == "os_days"
    with pytest.raises(InputError, match="os_weeks"):
        run_grade_study(merged, None, include=["os_weeks"])


def test_study_finds_no_signal_in_permuted_outcomes():
    shuffled = DATA.clinical.sample(frac=1, random_state=1).set_axis(DATA.clinical.index)
    study = run_grade_study(clinical=shuffled, permutations=19, **SURVIVAL)
    assert study.results["signal"] is False
    assert "no evidence of signal" in study.summary()
    held_out = study.results["survival"]["held_out"]
    assert held_out["logrank_p"] * 20 == pytest.approx(round(held_out["logrank_p"] * 20))
    assert held_out["ci_low"] <= held_out["textbook"]["ci_low"] + 1e-12


def test_nki_grade_2_splits_by_survival_as_lifelines_finds(load_cohort):
    expression, clinical = load_cohort("nki295")
    study = run_grade_study(expression, clinical, time="dmfs_days", event="dmfs_event")
    rows = clinical.assign(high=(study.predictions["call"] == "3").to_numpy())
    rows = rows.loc[rows["grade"] == 2, ["dmfs_days", "dmfs_event", "high"]].dropna()
    cox = CoxPHFitter().fit(rows, "dmfs_days", "dmfs_event").summary.loc["high"]
    high, low = rows[rows["high"]], rows[~rows["high"]]
    test = logrank_test(high["dmfs_days"], low["dmfs_days"], high["dmfs_event"], low["dmfs_event"])
    found = study.results["survival"]["intermediate"]
    assert found["n"] == 101
    assert found["hazard_ratio"] == pytest.approx(cox["exp(coef)"], rel=1e-4)
    assert found["ci_low"] == pytest.approx(cox["exp(coef) lower 95%"], rel=1e-4)
    assert found["logrank_p"] == pytest.approx(test.p_value)
    assert found["hazard_ratio"] > 2
    assert found["logrank_p"] < 0.05


@pytest.mark.parametrize("method", ["membas", "intersym"])
def test_vantveer_runs_with_its_missing_values(load_cohort, method):
    cohort = load_cohort("vantveer2002")
    study = run_grade_study(
        *cohort, target="prognosis", positive="poor", negative=None, method=method
    )
    assert study.results["n_features"] == 24481
    assert 0.55 < study.results["held_out"]["auc"] < 0.85


def test_repeats_share_a_fold_and_are_not_counted_as_new_patients():
    data = make_cohort(60, 1500)
    first = [data.clinical.index[data.clinical["grade"] == grade][0] for grade in (1, 3)]
    copies = data.expression.loc[first].set_axis(["again", "regraded"])
    copies += np.random.default_rng(0).normal(0, 0.02, copies.shape)
    clinical = data.clinical.loc[first].set_axis(copies.index).assign(grade=[1, 2])
    study = run_grade_study(
        pd.concat([data.expression, copies]), pd.concat([data.clinical, clinical]), **SURVIVAL
    )
    names = study.predictions.query("held_out")["sample"].to_numpy()
    for _, test in study.evaluation.splits:
        assert ("again" in names[test]) == (first[0] in names[test])
    assert "not treated as independent" in " ".join(study.results["notes"])
    assert study.results["survival"]["intermediate"]["n"] == (data.clinical["grade"] == 2).sum()


def test_event_target_leaves_out_those_censored_early():
    study = run_example("gbsg2", **QUICK)
    assert study.results["classes"]["n_positive"] == 285
    assert study.results["n_samples"] == 408
    assert study.results["n_features"] == 8
    assert list(study.results["survival"]) == ["held_out"]


@pytest.mark.parametrize(
    ("name", "n_samples", "caveat"),
    [("transbig", 113, "preselected"), ("simulated", 128, "Simulated")],
)
def test_examples_describe_their_data(name, n_samples, caveat):
    if name == "transbig":
        pytest.importorskip("sksurv")
    study = run_example(name, **QUICK)
    assert study.results["n_samples"] == n_samples
    assert caveat in study.summary()


def test_missing_follow_up_is_counted_and_events_may_be_words():
    clinical = DATA.clinical.assign(event=DATA.clinical["event"].map({0: "FALSE", 1: "True"}))
    clinical.loc[clinical.index[clinical["grade"] == 2][:3], "time"] = np.nan
    results = run_grade_study(clinical=clinical, **SURVIVAL).results
    assert results["survival"]["intermediate"]["n_missing"] == 3
    assert "3 sample(s) lack follow-up" in " ".join(results["notes"])


def test_study_keeps_every_given_gene():
    listed = [*DATA.informative[:2], GENES[0], GENES[1]]
    results = run_grade_study(genes=[*(gene.upper() for gene in listed), "ABSENT"]).results
    assert sorted(results["signature"]) == sorted(set(listed))
    assert "'ABSENT'" in " ".join(results["notes"])


@pytest.mark.parametrize("collapse", ["mean", "variance", "membas"])
def test_study_collapses_probes(collapse):
    genes = {probe: f"G{position // 2}" for position, probe in enumerate(GENES[:100])}
    study = run_grade_study(probe_map=genes, collapse=collapse, genes=["G1", "G2", "G30"])
    assert sorted(study.signature["gene"]) == ["G1", "G2", "G30"]
    assert study.signature["selection_frequency"].min() > 0


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "rough-anfis"},
        {"method": "rough-anfis", "levels": True, "log": True},
        {"method": "rough-anfis", "genes": DATA.informative},
        {"method": "intersym", "sampler": "smote"},
        {"sampler": "under", "rank_once": True},
    ],
    ids=str,
)
def test_other_methods_find_the_signal(settings):
    study = run_grade_study(**settings)
    assert study.results["held_out"]["auc"] > 0.8
    assert study.results["signature"][0] in DATA.informative


def test_report_names_the_classes_in_rules():
    words = DATA.clinical["grade"].map({1: "good", 3: "poor"}).to_frame()
    study = run_grade_study(clinical=words, positive="good", negative=None, method="rough-anfis")
    assert "THEN poor" in study.report()


def test_threshold_and_zone_of_a_sample_are_learnt_without_it():
    settings = {"sensitivity": 0.95, "error_rate": 0.2, "genes": GENES[:8] + DATA.informative[:1]}
    study = run_grade_study(**settings)
    assert_rows_agree(study)
    assert study.results["held_out"]["sensitivity"] > 0.8
    changed, row = DATA.expression.copy(), study.predictions.query("observed == '3'").index[0]
    changed.iloc[row] = 2 * changed.mean() - changed.iloc[row]
    cuts = ["threshold", "zone_low", "zone_high"]
    after = run_grade_study(changed, **settings).predictions
    assert after.loc[row, cuts].equals(study.predictions.loc[row, cuts])
    assert not after[cuts].equals(study.predictions[cuts])


def test_too_few_samples_for_an_error_rate_is_noted_by_class_name():
    study = run_grade_study(
        positive=1, negative=3, error_rate=0.01, sensitivity=0.8, genes=DATA.informative
    )
    assert "Too few samples of class '3'" in " ".join(study.results["notes"])
    assert study.predictions["equivocal"].all()
    assert 0.6 < study.results["held_out"]["sensitivity"] < 1


@pytest.mark.parametrize("sampler", ["over", "under", "smote"])
def test_samplers_balance_tables_with_intervals_and_missing_values(sampler):
    class Recording(LAMDA):
        def fit(self, X, y):
            X.check_values()
            super().fit(X, y)
            self.sizes_ = np.bincount(y)
            return self

    low = np.random.default_rng(0).normal(size=20)
    frame = pd.DataFrame({"g_lower": low, "g_upper": low + 1, "h": np.where(low > 0, np.nan, low)})
    model = ResampledClassifier(Recording(), sampler=sampler).fit(
        as_table(frame), [1] * 4 + [0] * 16
    )
    assert model.estimator_.sizes_.tolist() == ([4, 4] if sampler == "under" else [16, 16])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target": "grad"}, "Did you mean 'grade'"),
        ({"positive": 4}, "column 'grade'.*no label"),
        ({"negative": "3.0"}, "both '3'"),
        ({"time": "time"}, "both --time and --event"),
        ({"time": "time", "event": "age"}, "'age'.*neither 0, 1"),
        ({"clinical": DATA.clinical.assign(time=-1), **SURVIVAL}, "negative.*SIM0001"),
        ({"event_within": 5, **SURVIVAL}, "--target or --event-within"),
        ({"covariates": ["event"], **SURVIVAL}, "'event' is an outcome"),
        (
            {"clinical": DATA.clinical.assign(age=["5O", *range(89)]), "covariates": ["age"]},
            "'age' for sample 'SIM0001'",
        ),
        ({"genes": ["a", "b", GENES[0]]}, "1 of the 3 listed genes"),
        ({"probe_map": {"a": "b"}}, "none of the table's features"),
        ({"permutations": 5}, "at least 19"),
        ({"expression": DATA.expression.iloc[:9]}, "at least 5 in each class"),
        (
            {"expression": DATA.expression.set_axis([*DATA.expression.index[:9], *range(81)])},
            "Left out 81 sample",
        ),
        ({"expression": DATA.expression.to_numpy()}, "DataFrame"),
        ({"log": True}, "rough-anfis"),
    ],
)
def test_run_study_names_the_cause_of_invalid_input(settings, cause):
    with pytest.raises(InputError, match=cause):
        run_grade_study(**settings)
