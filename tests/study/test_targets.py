"""Survival and multiclass studies, calibration, added value and several cohorts."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from sklearn.metrics import brier_score_loss, confusion_matrix, recall_score, roc_auc_score
from sksurv.metrics import concordance_index_censored

from sklearn_fuzzy import InputError, Signature
from sklearn_fuzzy.datasets import make_cohort
from tests.study.common import DATA, GENES, GRADE, SURVIVAL, run_grade_study, run_quick_study


@pytest.fixture(scope="module")
def survival_study():
    settings = {"covariates": ["age"], "horizon": 5, "time_unit": "years", "baselines": True}
    return run_quick_study(**SURVIVAL | settings, repeats=2, permutations=19, random_signatures=3)


def test_binary_headline_metrics_follow_from_the_saved_repeats():
    study = run_grade_study(repeats=3)
    repeats = [rows for _, rows in study.repeat_predictions.groupby("repeat")]
    metrics = {
        "auc": lambda rows: roc_auc_score(rows["observed"] == "3", rows["score"]),
        "sensitivity": lambda rows: recall_score(rows["observed"], rows["call"], pos_label="3"),
        "specificity": lambda rows: recall_score(rows["observed"], rows["call"], pos_label="1"),
        "brier_score": lambda rows: brier_score_loss(rows["observed"] == "3", rows["probability"]),
    }
    for name, compute_metric in metrics.items():
        expected = np.mean([compute_metric(rows) for rows in repeats])
        assert study.results["held_out"][name] == pytest.approx(expected, abs=1e-9)


def test_survival_c_index_follows_from_the_saved_folds(survival_study):
    values = []
    for _, repeat in survival_study.repeat_predictions.groupby("repeat"):
        counts = [
            concordance_index_censored(rows["event"] == 1, rows["time"], rows["score"])[1:4]
            for _, rows in repeat.groupby("fold")
        ]
        concordant, discordant, tied = np.sum(counts, axis=0)
        values.append((concordant + tied / 2) / (concordant + discordant + tied))
    assert survival_study.results["held_out"]["c_index"] == pytest.approx(np.mean(values), abs=1e-9)


def test_survival_study_reports_its_estimates_and_baselines(survival_study):
    results, rows = survival_study.results, survival_study.predictions
    assert (results["task"], results["horizon"]) == ("survival", 5)
    assert {"uno_c_index", "auc", "brier_score", "calibration_slope"} <= set(results["held_out"])
    assert set(results["baselines"]) == {"ridge_cox", "lasso_cox", "clinical"}
    assert all(row["p_adjusted"] >= row["p"] for row in results["baselines"].values())
    assert ((rows["score"] > rows["threshold"]) == (rows["call"] == "high risk")).all()
    frame = rows[["time", "event"]].assign(score=rows["score"] / rows["score"].std())
    expected = CoxPHFitter().fit(frame, "time", "event").hazard_ratios_["score"]
    ratio = results["survival"]["held_out"]["hazard_ratio_per_sd"]["estimate"]
    assert ratio == pytest.approx(expected, rel=1e-4)


def test_survival_study_saves_the_signature_and_the_combined_model(survival_study, tmp_path):
    survival_study.save(tmp_path)
    calls = Signature.load(tmp_path / "signature.json").predict(DATA.expression)
    np.testing.assert_allclose(calls["score"], survival_study.model.predict(DATA.expression))
    assert calls.sort_values("score")["probability"].is_monotonic_increasing
    combined = Signature.load(tmp_path / "combined.json")
    with pytest.raises(InputError, match="'age'"):
        combined.predict(DATA.expression)
    risks = [combined.predict(DATA.expression.assign(age=age))["probability"] for age in (30, 80)]
    assert not np.allclose(*risks)
    assert "5 years" in (tmp_path / "figures" / "cross-validated-calibration.svg").read_text()


@pytest.mark.parametrize("seed", range(4))
def test_intervals_agree_with_their_p_values(seed):
    data = make_cohort(70, 40, n_informative=4, effect=0.45, random_state=seed)
    settings = SURVIVAL | {"covariates": ["age"], "permutations": 19, "repeats": 2, "horizon": 5}
    results = run_grade_study(data.expression, data.clinical, **settings).results
    assert (results["held_out"]["intervals"]["auc"][0] > 0.5) == results["signal"]
    assert results["permutation"]["auc"] == results["held_out"]["auc"]
    added = results["added_value"]
    assert (added["difference_interval"][0] > 0) == (added["p"] <= 0.05)
    for section in results["survival"].values():
        for row in (section, section["to_horizon"]):
            if row["hazard_ratio"] is not None:
                assert (row["ci_low"] <= 1 <= (row["ci_high"] or np.inf)) == (
                    row["logrank_p"] > 0.05
                )


def test_multiclass_study_reports_its_confusion_matrix(tmp_path):
    study = run_quick_study(target="grade", size=8, covariates=["age"], out=tmp_path, **SURVIVAL)
    results, rows = study.results, study.predictions
    assert (results["task"], len(results["signature"])) == ("multiclass", 8)
    expected = confusion_matrix(rows["observed"], rows["call"])
    np.testing.assert_array_equal(results["held_out"]["confusion_matrix"], expected)
    probabilities = rows[[f"probability_{name}" for name in "123"]].to_numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    called = probabilities[np.arange(len(rows)), rows["call"].astype(int) - 1]
    np.testing.assert_array_equal(rows["probability"], called)
    assert Signature.load(tmp_path / "signature.json").classes == ["1", "2", "3"]


def test_panel_options_constrain_the_signature():
    candidates = [*DATA.informative[:3], *GENES[:30]]
    study = run_grade_study(size=5, required_features=[GENES[7].upper()], candidates=[candidates])
    assert len(study.signature) == 5
    assert GENES[7] in study.results["signature"]
    assert {*study.signature["feature"], *study.signature["substitute"].dropna()} <= set(candidates)
    curve = {row["size"]: row["estimate"] for row in study.results["panel_sizes"]}
    assert curve[5] == pytest.approx(study.results["held_out"]["auc"])


def test_compared_method_has_the_estimate_of_its_own_study():
    compared = run_grade_study(compare=["membas"]).results["baselines"]["membas"]
    assert compared["auc"] == run_grade_study(method="membas").results["held_out"]["auc"]


@pytest.mark.parametrize("outcome", [GRADE, SURVIVAL], ids=["binary", "survival"])
def test_study_of_cohorts_leaves_each_out(outcome, tmp_path):
    data, rows = make_cohort(210, 150, n_informative=8, effect=1.0), []
    for index, name in enumerate(["<b>A", "../B", "=C"]):
        (data.expression[index::3] * (index + 1) + index).to_csv(tmp_path / f"genes{index}.csv")
        data.clinical[index::3].to_csv(tmp_path / f"clinical{index}.csv")
        rows.append((name, f"genes{index}.csv", f"clinical{index}.csv", "log"))
    table = pd.DataFrame(rows, columns=["name", "expression", "clinical", "scale"])
    table.to_csv(tmp_path / "cohorts.csv", index=False)
    options = {"cohorts": tmp_path / "cohorts.csv", "out": tmp_path / "out", "size": 8}
    study = run_quick_study(None, None, **outcome | options)
    results = study.results
    assert (study.repeat_predictions.groupby("fold")["stratum"].nunique() == 1).all()
    assert list(results["cohorts"]["meta"]["cohorts"]) == list(table["name"])
    assert results["cohorts"]["meta"]["pooled"]["estimate"] > (0.85 if outcome is GRADE else 0.55)
    union = set().union(*results["cohorts"]["signatures"].values())
    assert set(results["cohorts"]["combined"]["features"]) == union
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (SURVIVAL | {"clinical": DATA.clinical.assign(event=0)}, "no events"),
        (SURVIVAL | {"horizon": 1000}, "beyond"),
        (SURVIVAL | {"method": "rough-anfis"}, "does not support a survival study"),
        ({"target": "grade", "sensitivity": 0.9}, "does not apply to a multiclass"),
        ({"target": "grade", "clinical": DATA.clinical.assign(grade=[4, 4, *[1, 3] * 44])}, "'4'"),
        (GRADE | {"size": 500}, "exceeds the 120 features"),
        (GRADE | {"method": "membas", "required_features": GENES[:1]}, "method 'forward'"),
        (GRADE | {"compare": ["forward"]}, "own method"),
        ({}, "Name the outcome"),
    ],
)
def test_run_study_names_the_cause_of_an_unusable_outcome_or_option(settings, cause):
    with pytest.raises(InputError, match=cause):
        run_quick_study(**settings)
