import msgspec
import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy._cohorts import ORIGIN_FILE
from sklearn_fuzzy.exceptions import InputError
from tests.cohorts.simulation import join_notes, load_cohort, simulate_counts, simulate_tables

EXPRESSION, CLINICAL = simulate_tables()
GENES = EXPRESSION.columns.tolist()
OWN_COHORT = "trained on samples of this cohort"


def build_signature_table(expression, genes=GENES[:20]):
    summary = load_cohort(expression, CLINICAL).summarize_features(genes)
    return pd.DataFrame({"feature": genes, "weight": 1.0}).join(summary, on="feature")


def test_gene_list_is_resolved_beside_the_full_table():
    cohort = load_cohort(EXPRESSION, CLINICAL, genes=["GENE7", "gene2", "absent"])
    assert cohort.genes == cohort.selectable_features == ["gene7", "gene2"]
    assert (cohort.n_features, cohort.table.shape[1]) == (2, 300)
    assert cohort.gene_list_origin == "unknown"
    assert "'absent'" in join_notes(cohort)


@pytest.mark.parametrize("transpose", [True, False])
def test_candidates_are_intersected(tmp_path, transpose):
    other = EXPRESSION.iloc[:12, 50:150].rename(columns=str.upper)
    (other.T if transpose else other).to_csv(tmp_path / "other.csv")
    (tmp_path / "assay.txt").write_text("\n".join(GENES[140:200]))
    files = [tmp_path / "other.csv", tmp_path / "assay.txt"]
    cohort = load_cohort(EXPRESSION, CLINICAL, candidates=files, required_features="GENE3")
    assert cohort.candidates == ["gene3", *GENES[140:150]]
    assert (cohort.required_features, cohort.gene_list_origin) == (["gene3"], "unknown")
    platform = load_cohort(EXPRESSION, CLINICAL, candidates=files[0])
    assert (platform.candidates, platform.gene_list_origin) == (GENES[50:150], None)


@pytest.mark.parametrize(
    "text", ["gene1\ngene2\n", "gene1,gene2\n", "gene,rank\ngene1,1\ngene2,2\n"]
)
@pytest.mark.parametrize("option", ["genes", "candidates"])
def test_gene_list_files_are_of_unknown_origin(tmp_path, text, option):
    (tmp_path / "list.csv").write_text(text)
    cohort = load_cohort(EXPRESSION, CLINICAL, **{option: str(tmp_path / "list.csv")})
    assert (cohort.selectable_features, cohort.gene_list_origin) == (GENES[1:3], "unknown")


def test_candidates_skip_names_that_became_dates(tmp_path):
    (tmp_path / "platform.csv").write_text("probe,symbol\np1,gene1\np2,Sep-03\np3,gene2\n")
    with pytest.warns(UserWarning, match="Sep-03"):
        cohort = load_cohort(EXPRESSION, CLINICAL, candidates=tmp_path / "platform.csv")
    assert cohort.candidates == ["gene1", "gene2"]


def test_candidates_may_be_names_or_a_frame():
    for source in (GENES[:5], [GENES[:5]], EXPRESSION.iloc[:, :5]):
        assert load_cohort(EXPRESSION, CLINICAL, candidates=source).candidates == GENES[:5]


def test_probe_map_makes_the_lists_gene_names():
    probe_map = {probe: f"G{index // 2}" for index, probe in enumerate(GENES[:100])}
    cohort = load_cohort(EXPRESSION, CLINICAL, probe_map=probe_map, genes=["g1", "G30"])
    assert cohort.selectable_features == ["gene2", "gene3", "gene60", "gene61"]
    assert load_cohort(EXPRESSION, CLINICAL, probe_map=probe_map).n_features == 50


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"genes": ["a", "b", "gene0"]}, "1 of the 3 listed genes"),
        ({"probe_map": {"a": "b"}}, "none of the table's features"),
        ({"required_features": "gene1x"}, "no feature 'gene1x'. Did you mean"),
        ({"candidates": [["a", "b"]]}, "none of the 2 candidates"),
        ({"candidates": [GENES[:2], GENES[2:4]]}, "in every --candidates"),
        ({"candidates": [GENES[:4]], "size": 5}, "size=5 exceeds the 4"),
    ],
)
def test_gene_errors_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        load_cohort(EXPRESSION, CLINICAL, **options)


@pytest.mark.parametrize("option", ["genes", "candidates"])
@pytest.mark.parametrize("table", [EXPRESSION, EXPRESSION.round(2), simulate_counts() * 1.0])
def test_copied_signature_table_is_refused_on_its_own_cohort(tmp_path, option, table):
    genes = table.mean().nlargest(20).index.tolist()
    build_signature_table(table, genes)[:15].to_csv(tmp_path / "mine.csv", index=False)
    renamed = [frame[:50].rename(index=lambda name: f"new{name}") for frame in (table, CLINICAL)]
    with pytest.raises(InputError, match=OWN_COHORT):
        load_cohort(*renamed, **{option: tmp_path / "mine.csv"})


@pytest.mark.parametrize("decimals", [0, 1, 2, 4])
def test_signature_table_of_another_cohort_is_accepted(decimals):
    signature = build_signature_table(EXPRESSION.clip(lower=5).round(decimals), GENES[:50])
    expression, clinical = simulate_tables(seed=1)
    cohort = load_cohort(expression.clip(lower=5).round(decimals), clinical, genes=signature)
    assert cohort.gene_list_origin == "unknown"


def test_training_record_decides_the_origin_of_a_list(tmp_path):
    EXPRESSION.rename_axis("sample").to_csv(tmp_path / "expression.csv")
    origin = load_cohort(tmp_path / "expression.csv", CLINICAL).origin
    (tmp_path / ORIGIN_FILE).write_bytes(msgspec.json.encode(origin))
    genes = tmp_path / "signature.csv"
    pd.DataFrame({"feature": GENES[:9], "weight": 1.0}).to_csv(genes, index=False)

    expression, clinical = simulate_tables(seed=1, prefix="V")
    assert load_cohort(expression, clinical, genes=genes).gene_list_origin == "independent"
    noise = np.random.default_rng(0).normal(0, 0.3, (4, 300))
    expression.iloc[:4] = EXPRESSION.iloc[:4].to_numpy() + noise
    with pytest.raises(InputError, match=OWN_COHORT):
        load_cohort(expression, clinical, genes=genes)
    (tmp_path / "expression.csv").unlink()
    with pytest.raises(InputError, match=OWN_COHORT):
        load_cohort(EXPRESSION, CLINICAL, genes=genes)
