import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from lifelines.statistics import logrank_test
from lifelines.utils import concordance_index
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS, InputError
from sklearn_fuzzy._reporting.prediction import draw_roc_curves
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.signature import Signature
from sklearn_fuzzy.study import run_prediction, run_study
from tests.prediction.conftest import FOLLOW_UP, OUTCOMES, QUICK


@pytest.fixture
def run(simulated, invoke):
    """Run ``predict`` in a directory that has the simulated files."""
    simulated.signature.save("signature.json")
    simulated.new[simulated.signature.columns].T.to_csv("new.csv")
    simulated.clinical.iloc[::-1].to_csv("patients.csv")
    return lambda arguments, status=0: invoke(f"predict --out calls.csv {arguments}", status)


def test_predict_writes_calls_report_and_explanation(run, simulated, tmp_path):
    sample = simulated.new.index[0]
    output = run(
        "signature.json new.csv --clinical patients.csv --target Grade --time time --event event "
        f"--covariate age --horizon 5 --explain {sample}"
    )
    calls, clinical = pd.read_csv("calls.csv"), simulated.clinical[150:300].reset_index()
    np.testing.assert_allclose(calls["score"], simulated.model.predict_proba(simulated.new)[:, 1])
    results, graded = (
        json.loads((tmp_path / "calls-results.json").read_text()),
        clinical["grade"] != 2,
    )
    estimates, truth = results["validation"], clinical["grade"][graded]
    assert estimates["auc"] == pytest.approx(roc_auc_score(truth, calls["score"][graded]))
    assert estimates["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(truth, calls["call"][graded])
    )
    high, low = (clinical[~graded & (calls["call"] == call)] for call in (3, 1))
    expected = logrank_test(high["time"], low["time"], high["event"], low["event"]).p_value
    assert results["survival"]["intermediate"]["logrank_p"] == pytest.approx(expected)
    assert "were not compared" in output
    assert "if the patients are new" in (tmp_path / "calls-report.html").read_text()
    assert len(pd.read_csv("calls-explanation.csv")) == 10
    assert "data:image/svg+xml" in (tmp_path / "calls-explanation.html").read_text()


def test_saved_alignment_scores_one_patient_as_in_the_batch(run, simulated):
    foreign = simulated.new[simulated.signature.columns] / 4 - 2
    foreign.to_csv("foreign.csv")
    foreign[-1:].to_csv("one.csv")
    foreign[:40].assign(grade="G" + simulated.grade.astype(str)).to_csv("references.csv")
    assert "another scale" in run("signature.json foreign.csv", status=2)
    assert "case mix" in run("signature.json foreign.csv --align cohort")
    run(
        "signature.json foreign.csv --reference references.csv --target grade --positive G3 "
        "--negative G1 --save-aligned aligned.json"
    )
    in_batch = pd.read_csv("calls.csv")["score"].iloc[-1]
    assert "reference samples" in run("aligned.json one.csv")
    assert pd.read_csv("calls.csv")["score"].tolist() == [pytest.approx(in_batch)]


def test_probe_map_also_decides_the_orientation(run, simulated):
    probes = simulated.new[simulated.signature.columns].add_suffix("_at")
    probes.rename_axis(None).to_csv("probes.csv")
    pd.DataFrame({"probe": probes.columns, "gene": simulated.signature.columns}).to_csv("map.csv")
    assert "has 0 of the signature's 10" in run("signature.json probes.csv --samples-in rows", 2)
    assert "Scored 150" in run("signature.json probes.csv --probe-map map.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("new.csv new.csv", "not a signature file"),
        ("signature.json new.csv --out new.csv", "another file of this command"),
        ("signature.json new.csv --save-aligned other.json", "needs --align"),
        ("signature.json new.csv --time time", "both --time and --event"),
        ("signature.json new.csv --clinical patients.csv", "give --target"),
        ("signature.json new.csv --clinical patients.csv --target event", "no label '3'"),
        ("signature.json new.csv --reference new.csv", "needs --target"),
        ("signature.json new.csv --explain nobody", "no sample 'nobody'"),
        ("signature.json new.csv --min-coverage 70", "min_coverage"),
    ],
)
def test_predict_writes_nothing_on_invalid_input(run, tmp_path, arguments, message):
    assert message in run(arguments, status=2)
    assert not (tmp_path / "calls.csv").exists()


def test_shared_patients_are_reported_and_left_out(simulated):
    remeasured = simulated.training[:20] + np.random.default_rng(0).normal(0, 0.1, (20, 200))
    cohort = pd.concat([simulated.new, remeasured, simulated.new[:1].set_axis(["twin"])])
    clinical = simulated.clinical.reindex(cohort.index)
    options = {"target": "grade", "training": simulated.training}
    prediction = run_prediction(simulated.signature, cohort, clinical, **options)
    assert prediction.calls["training_sample"].tolist() == [""] * 150 + [*remeasured.index, ""]
    assert prediction.calls["validated"].tolist() == [True] * 150 + [False] * 21
    expected = run_prediction(simulated.signature, simulated.new, clinical, **options)
    assert prediction.results["validation"] == expected.results["validation"]
    assert prediction.results["verdict"].endswith("in this cohort.")


def test_reference_samples_do_not_validate(simulated):
    options = {"target": "grade", "reference": simulated.new[:40]}
    prediction = run_prediction(simulated.signature, simulated.new, simulated.clinical, **options)
    assert prediction.calls["validated"].tolist() == [False] * 40 + [True] * 110


def test_samples_without_clinical_data_still_get_a_call(simulated):
    options = {"time": "time", "event": "event", "event_within": 5}
    clinical = simulated.clinical[:290]
    prediction = run_prediction(simulated.signature, simulated.new, clinical, **options)
    assert prediction.calls["call"].notna().sum() == 150
    assert prediction.results["survival"]["all"]["n"] == prediction.results["n_validated"] == 140
    assert list(prediction.results["survival"]) == ["all"]


@pytest.mark.parametrize("method", ["membas", "intersym", "rough-anfis"])
def test_training_set_is_recognized_without_its_table(without_plots, simulated, tmp_path, method):
    X, clinical = simulated.new[simulated.signature.columns][:60], simulated.clinical[150:210]
    study = run_study(X, clinical, **OUTCOMES["binary"], method=method, **QUICK)
    study.to_signature().save(tmp_path / "signature.json")
    prediction = run_prediction(tmp_path / "signature.json", X, clinical)
    new = ~study.predictions["held_out"]
    columns = ["sample", "score", "call", "equivocal"]
    pd.testing.assert_frame_equal(
        prediction.calls.loc[new, columns], study.predictions.loc[new, columns]
    )
    assert prediction.calls["validated"].tolist() == new.tolist()
    assert prediction.results["validation"] is None
    assert "training data itself" in prediction.report()


def test_nki295_shares_patients_with_van_t_veer(load_cohort):
    (X, source), (new, clinical) = load_cohort("vantveer2002"), load_cohort("nki295")
    X, y = X[X.columns.intersection(new.columns)], source["prognosis"].to_numpy()
    signature = Signature.from_estimator(make_pipeline(MEMBAS(30), LAMDA()).fit(X, y), X, y)
    follow_up = {"time": "dmfs_days", "event": "dmfs_event"}
    calls = run_prediction(signature, new, clinical, training=X, **follow_up).calls
    shared = clinical["vantveer_sample"].notna().to_numpy()
    assert calls["validated"][shared].sum() <= 4
    assert (calls["training_sample"][~shared] == "").all()


def test_coverage_error_names_only_a_few_genes(run, simulated):
    simulated.new[simulated.signature.columns[:1]].to_csv("few.csv")
    assert "and 4 more. It has names" in run("signature.json few.csv", status=2)


def test_output_never_replaces_an_input(run, without_plots, simulated, tmp_path):
    before = (tmp_path / "new.csv").read_bytes()
    with pytest.raises(InputError, match="would replace the input"):
        run_prediction("signature.json", "new.csv", out="new.csv")
    beside = (tmp_path / "new.csv").rename("calls-explanation.csv")
    refusal = run(f"signature.json {beside} --explain {simulated.new.index[0]}", status=2)
    assert "would replace the input" in refusal
    assert beside.read_bytes() == before


@pytest.mark.parametrize("layout", ["rows", "columns", "merged"])
def test_training_patients_are_found_through_training_json(without_plots, tmp_path, layout):
    data = make_cohort(140, 300, effect=1.0)
    first, grade = data.expression[:90], data.clinical[["grade"]]
    tables = {"rows": first, "columns": first.T, "merged": first.join(grade.replace(2, "other"))}
    tables[layout].to_csv(file := tmp_path / "genes.csv")
    clinical = None if layout == "merged" else grade
    run_study(file, clinical, **OUTCOMES["binary"], out=tmp_path, **QUICK)
    noise = np.random.default_rng(0).normal(0, 0.05, (70, 300))
    new, clinical = ((t[70:]).add_prefix("again-", axis=0) for t in (data.expression, grade))

    def validate():
        return run_prediction(tmp_path / "signature.json", new + noise, clinical).results

    results = validate()
    assert results["overlap_checked"]
    assert results["n_not_new"] == (grade["grade"][70:90] != 2).sum()  # Grade 2 was not trained on.
    few = run_prediction(tmp_path / "signature.json", new[results["signature"]], clinical).results
    assert not few["overlap_checked"]
    for invalidate_file in (
        lambda: (first + 1).to_csv(file),
        lambda: file.write_text("?"),
        file.unlink,
    ):
        invalidate_file()
        results = validate()
        assert not results["overlap_checked"]
        assert any("were not compared" in note for note in results["notes"])


def test_multiclass_validation_matches_scikit_learn(studies, simulated):
    prediction = run_prediction(
        studies["multiclass"].to_signature(), simulated.new, simulated.clinical
    )
    calls, estimates = prediction.calls, prediction.results["validation"]
    aucs = [roc_auc_score(simulated.grade == grade, calls[f"score_{grade}"]) for grade in (1, 2, 3)]
    assert estimates["auc"] == pytest.approx(np.mean(aucs))
    matrix = confusion_matrix(simulated.grade, calls["call"].astype(int))
    assert estimates["confusion_matrix"] == matrix.tolist()
    assert [curve["label"] for curve in prediction.results["calibration"]["curves"]] == list("123")
    assert "Observed against predicted classes" in prediction.report()
    roc = draw_roc_curves("roc", {"signature": prediction.validation})
    assert f"3 (AUC {aucs[2]:.2f})" in roc.svg


def test_survival_validation_matches_lifelines_in_any_time_unit(studies, simulated):
    signature, clinical = studies["survival"].to_signature(), simulated.clinical[150:300]
    prediction = run_prediction(signature, simulated.new, clinical, **FOLLOW_UP)
    calls, estimates = prediction.calls, prediction.results["validation"]
    expected = concordance_index(clinical["time"], -calls["score"], clinical["event"])
    assert estimates["c_index"] == pytest.approx(expected)
    risk = 1 - KaplanMeierFitter().fit(clinical["time"], clinical["event"]).predict(5)
    assert calls["probability"].mean() == pytest.approx(risk, abs=0.1)
    assert "Time-dependent ROC curves at time 5" in prediction.report()

    in_months = clinical.assign(time=clinical["time"] * 12)
    converted = run_prediction(signature, simulated.new, in_months, **FOLLOW_UP, time_unit="months")
    assert converted.results["horizon"] == pytest.approx(60)
    for metric in ("auc", "brier_score"):
        assert converted.results["validation"][metric] == pytest.approx(estimates[metric])


def test_horizon_beyond_the_follow_up_is_refused_only_if_given(studies, simulated):
    signature, clinical = studies["survival"].to_signature(), simulated.clinical
    with pytest.raises(InputError, match="beyond the follow-up"):
        run_prediction(
            signature,
            simulated.new,
            clinical[150:300].assign(time=clinical["time"] / 9),
            **FOLLOW_UP,
            horizon=4,
        )
    results = run_prediction(
        signature, simulated.new, clinical.assign(time=clinical["time"] / 9), **FOLLOW_UP
    ).results
    assert list(results["validation"]["intervals"]) == ["c_index"]
    assert any("no estimates at the horizon" in note for note in results["notes"])


def test_combined_signature_reads_its_covariates_from_the_clinical_table(
    studies, simulated, without_plots, tmp_path
):
    studies["survival"].save(tmp_path)
    file, clinical = tmp_path / "combined.json", simulated.clinical
    expected = Signature.load(file).predict(simulated.new.join(clinical["size_cm"]))
    calls = run_prediction(file, simulated.new, clinical[::-1]).calls
    np.testing.assert_allclose(calls["probability"], expected["probability"])
    assert run_prediction(file, simulated.new, clinical, **FOLLOW_UP).results["n_validated"] == 150
    with pytest.raises(InputError, match="size_cm"):
        run_prediction(file, simulated.new)


def test_auc_clearly_below_chance_is_reported_as_inverted(simulated):
    options = {"target": "grade", "positive": 1, "negative": 3}
    prediction = run_prediction(simulated.signature, simulated.new, simulated.clinical, **options)
    assert prediction.results["validation"]["intervals"]["auc"][1] < 0.5
    assert "inverted" in prediction.results["verdict"]
    assert "--scale ct" in " ".join(prediction.summary().split())


def test_each_ci_agrees_with_its_p_value(simulated):
    rng, outcomes = np.random.default_rng(0), set()
    X = simulated.new[simulated.signature.columns][:50]
    for shuffled_count in rng.integers(20, 45, 15):
        order = np.concatenate([rng.permutation(shuffled_count), np.arange(shuffled_count, 50)])
        clinical = simulated.clinical.loc[X.index[order]].set_axis(X.index)
        results = run_prediction(
            simulated.signature, X, clinical, target="grade", **FOLLOW_UP
        ).results
        for name, null_value in {"auc": 0.5, "c_index": 0.5, "hazard_ratio": 1}.items():
            metric = results["metrics"][name]
            is_significant = metric["p"] < 0.05
            assert is_significant != (metric["ci_low"] <= null_value <= metric["ci_high"])
            outcomes.add(is_significant)
    assert outcomes == {True, False}


def test_samples_named_like_training_samples_need_distinct_patients(simulated):
    X = simulated.new[:80].set_axis(simulated.training.index[:80]).iloc[:, :80]
    X = X.combine_first(simulated.new[:80].set_axis(X.index)[simulated.signature.columns])
    clinical = simulated.grade[:80].set_axis(X.index).to_frame()
    options = {"target": "grade", "training": simulated.training}
    prediction = run_prediction(simulated.signature, X, clinical, **options)
    assert prediction.results["n_validated"] == 0
    assert prediction.results["verdict"].startswith("No verdict")
    assert "--distinct-patients" in prediction.summary()
    declared = run_prediction(simulated.signature, X, clinical, distinct_patients=True, **options)
    assert declared.results["n_validated"] == 80


def test_patient_keeps_one_sample_of_each_class(simulated):
    grade = simulated.grade[simulated.grade != 2]
    clinical = grade.to_frame().assign(donor=grade.groupby(grade).cumcount() // 2)
    results = run_prediction(
        simulated.signature, simulated.new, clinical, target="grade", patient="donor"
    ).results
    assert results["n_validated"] == len(clinical.drop_duplicates())
    assert results["n_patients"] == clinical["donor"].nunique()


def test_predict_removes_the_report_of_earlier_calls(run, simulated, without_plots, tmp_path):
    sample = simulated.new.index[0]
    run(f"signature.json new.csv --clinical patients.csv --target grade --explain {sample}")
    assert len(list(tmp_path.glob("calls*"))) == 5
    run("signature.json new.csv")
    assert [file.name for file in tmp_path.glob("calls*")] == ["calls.csv"]


def test_report_holds_no_sample_name_or_path(simulated, without_plots, tmp_path):
    cohort = pd.concat([simulated.new, simulated.training[:3]])
    cohort.iloc[0] = np.nan
    cohort.to_csv(tmp_path / "cohort.csv")
    options = {"target": "grade", "training": simulated.training}
    prediction = run_prediction(
        simulated.signature, tmp_path / "cohort.csv", simulated.clinical[:290], **options
    )
    assert all(name in prediction.summary() for name in cohort.index[[0, -1]])
    report = prediction.report()
    assert "3 sample(s) are also in the training cohort" in report
    assert "SIM0" not in report
    assert tmp_path.name not in report


def test_gene_versions_do_not_matter(simulated):
    names = [f"ENSG{number:011d}" for number in range(simulated.new.shape[1])]
    X, y = (
        simulated.training.set_axis(names, axis=1).add_suffix(".13"),
        simulated.clinical["grade"][simulated.training.index],
    )
    signature = Signature.from_estimator(make_pipeline(MEMBAS(10), LAMDA()).fit(X, y), X, y)
    for suffix in ("", ".15"):
        calls = run_prediction(
            signature, simulated.new.set_axis(names, axis=1).add_suffix(suffix)
        ).calls
        np.testing.assert_allclose(
            calls["score"], simulated.model.predict_proba(simulated.new)[:, 1]
        )


def test_predict_without_outcomes_imports_no_statistics_or_plotting(run):
    script = (
        "import sys; from sklearn_fuzzy.cli import main; "
        "main('predict signature.json new.csv --out calls.csv'.split(), standalone_mode=False); "
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sklearn_fuzzy.signature" in modules
    unused = {"matplotlib", "jinja2", "sklearn.model_selection", "sklearn_fuzzy._assessment"}
    assert not unused.intersection(modules)
