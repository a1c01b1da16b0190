"""Measure the error rates of a study's verdict, tests and 95% CIs on simulated studies.

Each design is run through `run_study` on noise, where the true AUC or C-index is 0.5. With
``--effect``, ten genes carry signal, and the truth is the final model's AUC in a large new cohort.
With ``--quick``, a pipeline without a search replaces the study.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks.harness import load_cohort
from sklearn_fuzzy import LAMDA, MEMBAS, cross_evaluate, permutation_test
from sklearn_fuzzy._parallel import run_tasks
from sklearn_fuzzy.preprocessing import StratumCenterer
from sklearn_fuzzy.study import Study, run_study

MAX_REJECTION_RATE = 0.08
COVERAGE_RANGE = (0.92, 0.98)
MAX_BIAS = 0.02
SIGNAL_GENE_COUNT = 10
TEST_SAMPLE_COUNT = 2000
BINARY = {"target": "label", "positive": 1}
SURVIVAL = {"time": "time", "event": "event", "covariates": ["age"]}

# Expression without the outcome's effect, the clinical table, and the options of `run_study`.
Simulation = tuple[np.ndarray, pd.DataFrame, dict[str, Any]]


def simulate_independent(
    random: np.random.Generator, gene_count: int, class_sizes: tuple[int, int] = (40, 40)
) -> Simulation:
    labels = np.repeat([0, 1], class_sizes)
    return random.normal(size=(len(labels), gene_count)), pd.DataFrame({"label": labels}), BINARY


def simulate_patients(
    random: np.random.Generator, gene_count: int, patients: np.ndarray, correlation: float
) -> np.ndarray:
    """Simulate genes of variance 1 with the given correlation between a patient's samples."""
    shared = random.normal(size=(patients.max() + 1, gene_count))[patients]
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * random.normal(size=shared.shape)


def simulate_replicates(random: np.random.Generator, gene_count: int) -> Simulation:
    patients = np.repeat(np.arange(50), random.integers(1, 5, size=50))
    clinical = pd.DataFrame({"label": patients % 2, "patient_id": patients})
    return simulate_patients(random, gene_count, patients, 0.8), clinical, BINARY


def simulate_pairs(random: np.random.Generator, gene_count: int) -> Simulation:
    patients, labels = np.divmod(np.arange(60), 2)
    clinical = pd.DataFrame({"label": labels, "patient_id": patients})
    return simulate_patients(random, gene_count, patients, 0.5), clinical, BINARY


def simulate_batches(random: np.random.Generator, gene_count: int) -> Simulation:
    batches, labels = np.repeat([0, 1], 50), np.repeat([0, 1, 0, 1], [40, 10, 10, 40])
    values = random.normal(size=(100, gene_count)) + random.normal(size=(2, gene_count))[batches]
    return values, pd.DataFrame({"label": labels, "batch": np.array(["A", "B"])[batches]}), BINARY


def simulate_survival(random: np.random.Generator, gene_count: int) -> Simulation:
    age = random.normal(60, 10, size=100)
    time, censoring = random.exponential([np.exp((60 - age) / 20), np.full(100, 2)])
    clinical = pd.DataFrame({"time": np.minimum(time, censoring), "event": time < censoring})
    return random.normal(size=(100, gene_count)), clinical.assign(age=age), SURVIVAL


def permute_van_t_veer(random: np.random.Generator, gene_count: int) -> Simulation:
    """Permute real patients, whose genes correlate and whose label follows from survival."""
    expression, clinical = load_cohort("vantveer2002")
    values = expression.dropna(axis="columns").sample(gene_count, axis=1, random_state=random)
    outcomes = {"time": "followup_years", "event": "metastases"}
    options = {"target": "prognosis", "positive": "poor", "covariates": ["age"], **outcomes}
    columns = ["prognosis", "age", *outcomes.values()]
    return random.permutation(values.to_numpy()), clinical[columns], options


BINARY_DESIGNS: dict[str, Callable[[np.random.Generator, int], Simulation]] = {
    "independent": simulate_independent,
    "replicates": simulate_replicates,
    "pairs": simulate_pairs,
    "batches": simulate_batches,
    "unequal": partial(simulate_independent, class_sizes=(100, 10)),
}
DESIGNS = BINARY_DESIGNS | {"survival": simulate_survival, "vantveer": permute_van_t_veer}


def make_expression(values: np.ndarray, labels: Any, effect: float) -> pd.DataFrame:
    """Add the effect of ``labels``, and name the samples and the genes."""
    values = values + 8
    if effect:
        values[:, :SIGNAL_GENE_COUNT] += effect * np.asarray(labels)[:, None]
    return pd.DataFrame(values).add_prefix("G").add_prefix("S", axis=0)


def compute_true_auc(study: Study, random: np.random.Generator, options: Any) -> float:
    """Score new patients. After training on batches, they are a new batch, which is aligned."""
    labels = np.arange(TEST_SAMPLE_COUNT) % 2
    values = random.normal(size=(TEST_SAMPLE_COUNT, options.genes))
    expression = make_expression(values, labels, options.effect)
    if study.results["strata"] is None:
        return roc_auc_score(labels, study.model.predict_proba(expression)[:, 1])
    return roc_auc_score(
        labels, study.to_signature().align(expression).predict(expression)["score"]
    )


def run_fixed_pipeline(
    expression: pd.DataFrame, clinical: pd.DataFrame, seed: int, permutation_count: int
) -> dict[str, float]:
    """Test a pipeline without a search on noise, with a study's folds and permutations."""
    steps = [MEMBAS(20), LAMDA()]
    if "batch" in clinical:
        expression = expression.assign(batch=clinical["batch"].astype("category"))
        steps.insert(0, StratumCenterer("batch"))
    data = make_pipeline(*steps), expression, clinical["label"]
    design = {"groups": clinical.get("patient_id"), "strata": clinical.get("batch")}
    evaluation = cross_evaluate(*data, **design, random_state=seed)
    result = permutation_test(
        *data, evaluation=evaluation, n_permutations=permutation_count, random_state=seed
    ).infer("auc")
    low, high = evaluation.intervals["auc"]
    return {
        "bias": result.estimate - 0.5,
        "CI coverage": result.ci_low <= 0.5 <= result.ci_high,
        "CI coverage without permutations": low <= 0.5 <= high,
        "verdict": result.p is not None and result.p <= 0.05,
    }


def run_simulation(job: tuple[str, argparse.Namespace], seed: int) -> dict[str, float]:
    """Run one study, and record which of its tests reject and which of its CIs cover the truth."""
    design, options = job
    random = np.random.default_rng(seed)
    values, clinical, outcome_options = DESIGNS[design](random, options.genes)
    expression = make_expression(values, clinical.get("label"), options.effect)
    clinical = clinical.set_axis(expression.index)
    if options.quick:
        return run_fixed_pipeline(expression, clinical, seed, options.permutations)
    study = run_study(
        expression,
        clinical,
        method=options.method,
        permutations=options.permutations,
        random_signatures=0,
        baselines=options.baselines,
        seed=seed,
        n_jobs=1,
        **outcome_options,
    )
    results = study.results
    metric = results["metric"]
    truth = compute_true_auc(study, random, options) if options.effect else 0.5
    low, high = results["held_out"]["intervals"][metric]
    record = {"bias": results["held_out"][metric] - truth, "CI coverage": low <= truth <= high}
    if options.effect:
        return record | {"power": results["signal"], "true value": truth}
    record["verdict"] = results["signal"]
    if results["added_value"] and options.permutations:
        record["added-value test"] = results["added_value"]["p"] <= 0.05
    if (survival := results["survival"].get("held_out")) and options.permutations:
        record["log-rank test"] = survival["logrank_p"] <= 0.05
    for name, baseline in results["baselines"].items():
        if name != "clinical":  # The covariates do predict the outcome.
            record[f"difference from {name}"] = baseline["p"] <= 0.05
    return record


def describe_result(name: str, values: pd.Series, has_signal: bool) -> str:
    """Format the mean of one column, and compare it with its target."""
    mean = values.mean()
    if name in ("power", "true value") or (name == "bias" and has_signal):
        return f"{mean:6.3f}"
    if name == "bias":
        return f"{mean:+6.3f}  {'met' if abs(mean) <= MAX_BIAS else 'MISSED'}"
    low, high = COVERAGE_RANGE if name.startswith("CI coverage") else (0, MAX_REJECTION_RATE)
    interval = binomtest(int(values.sum()), len(values)).proportion_ci()
    status = "met" if low <= mean <= high else "MISSED"
    return f"{mean:6.1%}  {status} (95% CI {interval.low:.1%} to {interval.high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=list(DESIGNS))
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--genes", type=int, default=300)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--effect", type=float, default=0, help="signal in SDs")
    modes.add_argument("--quick", action="store_true", help="MEMBAS(20) and LAMDA on noise")
    parser.add_argument("--method", default="forward")
    parser.add_argument("--permutations", type=int, default=19)
    parser.add_argument("--baselines", action="store_true")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    available = BINARY_DESIGNS if options.effect or options.quick else DESIGNS
    if not set(designs := options.designs or available) <= set(available):
        parser.error(f"--effect and --quick apply only to {', '.join(available)}")
    for design in designs:
        job, seeds = (design, options), range(options.studies)
        records = run_tasks(run_simulation, job, seeds, n_jobs=options.jobs, description=design)
        for name, values in pd.DataFrame(records, dtype=float).dropna(axis=1, how="all").items():
            result = describe_result(name, values.dropna(), bool(options.effect))
            print(f"{design:<12} {name:<36} {result}", flush=True)


if __name__ == "__main__":
    main()
