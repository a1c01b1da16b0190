"""Signatures on other cohorts: both errors of the scale check, and the accuracy after aligning.

Run ``python -m benchmarks.another_cohort``. Unchanged batches are held-out patients of the
training cohort, of mixed classes or of one.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS, InputError, SignatureCV
from sklearn_fuzzy.signature import Signature

from .harness import get_data_directory, load_cohort, run_sections

PANEL_SIZES, BATCH_SIZES = (5, 30), (1, 5, 20)
# Each cohort's target, and the base of its logarithms.
COHORTS = {
    "scanb400": ("grade", 2),
    "nki295": ("grade", 10),
    "vantveer2002": ("prognosis", 10),
    "gse3494_100": ("er", 2),
    "gse7390_159": ("grade", 2),
    "gse4922_159": ("dfs_event", np.e),
    "gse11121_159": ("grade", None),
    "expo353": ("grade", 2),
    "vdx150": ("er", 2),
    "colon_alon": ("label", None),
    "leukemia_golub": ("label", None),
}


def load_by_symbol(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load a cohort; nki295 has the mean of each gene's probes."""
    X, clinical = load_cohort(name)
    if name == "nki295":
        symbols = pd.read_csv(get_data_directory() / "cohorts" / name / "probes.csv", index_col=0)[
            "symbol"
        ]
        X = X.T.groupby(symbols).mean().T
    return X.astype(float), clinical.set_axis(X.index)


@dataclass
class Case:
    """Signature from half of a cohort, with the other half's values and labels."""

    cohort: str
    model: str
    signature: Signature
    held_out: pd.DataFrame
    labels: pd.Series
    sds: pd.Series


def build_cases(seed: int = 0) -> Iterator[Case]:
    """Fit each model to a random half of each cohort."""
    rng = np.random.default_rng(seed)
    for name, (target, _) in COHORTS.items():
        X, clinical = load_by_symbol(name)
        y = clinical[target].where(lambda labels: labels != 2)
        is_trained = (rng.random(len(X)) < 0.5) & y.notna()
        training = X[is_trained], y[is_trained]
        models = {f"MEMBAS({size})": make_pipeline(MEMBAS(size), LAMDA()) for size in PANEL_SIZES}
        for title, model in (models | {"SignatureCV": SignatureCV(random_state=0)}).items():
            signature = Signature.from_estimator(model.fit(*training), *training)
            held_out = X.loc[~is_trained, signature.columns + signature.control_columns]
            held_out = held_out[held_out[signature.columns].notna().mean(axis=1) >= 0.7]
            sds = training[0][held_out.columns].std()
            yield Case(name, title, signature, held_out, y[held_out.index], sds)


def predict_calls(signature: Signature, batch: pd.DataFrame) -> pd.Series | None:
    """Return the calls by sample, or None if the batch is refused."""
    try:
        return signature.predict(batch)["call"].set_axis(batch.index)
    except InputError:
        return None


def list_tables(case: Case, batch: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the batch with and without the control genes."""
    return {"full table": batch, "panel only": batch[case.signature.columns]}


def measure_false_alarms(cases: list[Case], draw_count: int = 2) -> pd.DataFrame:
    """Predict unchanged held-out batches, of mixed classes and of one."""
    rng, rows = np.random.default_rng(0), []
    for case in cases:
        pools = [("mixed", case.held_out)]
        pools += [("one class", case.held_out[case.labels == c]) for c in case.signature.classes]
        for mix, pool in pools:
            sizes = [size for size in BATCH_SIZES if size < len(pool)] * draw_count
            batches = [(str(size), pool.sample(size, random_state=rng)) for size in sizes]
            for size, batch in [*batches, ("all", pool)]:
                for table, values in list_tables(case, batch).items():
                    calls = predict_calls(case.signature, values)
                    no_call = np.nan if calls is None else calls.isna().mean()
                    rows.append((case.cohort, case.model, mix, size, table, calls is None, no_call))
    return pd.DataFrame(
        rows, columns=["cohort", "model", "mix", "size", "table", "refused", "no_call"]
    )


def distort_values(case: Case, rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the held-out samples with each kind of platform difference."""
    values, base = case.held_out, COHORTS[case.cohort][1]
    for size in (0.3, 0.6, 1.0, 2.0):
        yield f"all genes {size} SD", values + rng.choice([-1, 1]) * size * case.sds
    for size in (0.5, 1.0):
        yield f"each gene {size} SD", values + size * rng.normal(size=len(case.sds)) * case.sds
    yield "zero-filled", values.assign(**dict.fromkeys(case.signature.columns[::2], 0.0))
    if base is not None:
        yield "unlogged", base**values
        yield "Ct values", 30 - values * np.log2(base)


def measure_changed_calls(cases: list[Case]) -> pd.DataFrame:
    """Count the samples that get a call, and another one than without the distortion."""
    rng, rows = np.random.default_rng(0), []
    for case in cases:
        if (expected := predict_calls(case.signature, case.held_out)) is None:
            continue
        for kind, distorted in distort_values(case, rng):
            for size in (1, 20):
                batch = distorted.sample(min(size, len(distorted)), random_state=rng)
                for table, values in list_tables(case, batch).items():
                    calls = predict_calls(case.signature, values)
                    changed = 0.0
                    if calls is not None:
                        before = expected[batch.index]
                        changed = (calls.notna() & before.notna() & (calls != before)).mean()
                    rows.append(
                        (case.cohort, case.model, kind, size, table, calls is None, changed)
                    )
    return pd.DataFrame(
        rows, columns=["cohort", "model", "kind", "size", "table", "refused", "changed"]
    )


def benchmark_scale_check() -> None:
    """Print both error rates of the scale check, in percent."""
    cases = [*build_cases(seed=0), *build_cases(seed=1)]
    alarms = measure_false_alarms(cases)
    print(f"Unchanged batches refused: {alarms['refused'].sum()} of {len(alarms)}")
    print(100 * alarms.pivot_table(["refused", "no_call"], ["table", "mix"], "size").round(3))
    changes = measure_changed_calls(cases)
    for column in ("refused", "changed"):
        print(column, 100 * changes.pivot_table(column, "kind", ["table", "size"]).round(3))


def benchmark_alignment() -> None:
    """Print the accuracy on another platform, after each kind of alignment."""
    (X, source), (new, clinical) = load_by_symbol("scanb400"), load_by_symbol("nki295")
    trained, grade = source["grade"].isin([1, 3]), clinical["grade"]
    X, y = X.loc[trained, X.columns.intersection(new.columns)], source["grade"][trained]
    signature = Signature.from_estimator(SignatureCV(random_state=0).fit(X, y), X, y)
    graded, random = grade[grade != 2], np.random.default_rng(0)

    def compute_accuracy(aligned: Signature, samples: pd.Index) -> float:
        calls = aligned.predict(new.loc[samples])["call"]
        return balanced_accuracy_score(grade[samples], calls.fillna(0).astype(int))

    print(
        f"scanb400 to nki295, {len(signature.features)} genes, balanced accuracy of grade 1 and 3"
    )
    print(
        f"  aligned as a cohort of 295: {compute_accuracy(signature.align(new), graded.index):.3f}"
    )
    for size in (10, 20, 40):
        draws = [graded.sample(size, random_state=random) for _ in range(20)]
        scores = [
            compute_accuracy(
                signature.align(new.loc[draw.index], draw), graded.index.drop(draw.index)
            )
            for draw in draws
        ]
        print(f"  on {size} references: mean {np.mean(scores):.3f}, worst of 20 {min(scores):.3f}")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        run_sections([benchmark_alignment, benchmark_scale_check])
