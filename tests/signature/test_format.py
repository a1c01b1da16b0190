"""Fixtures are never rewritten: every later release must give the same calls from them."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import InputError
from sklearn_fuzzy.signature import Signature

FORMAT_1 = Path(__file__).parent / "format_1"
SAMPLES = pd.read_csv(FORMAT_1 / "samples.csv", index_col=0)
CALLS = pd.read_csv(FORMAT_1 / "calls.csv", index_col=0)
FORMAT_2 = FORMAT_1.with_name("format_2")
SAMPLES_2 = pd.read_csv(FORMAT_2 / "samples.csv", index_col=0)
CALLS_2 = pd.read_csv(FORMAT_2 / "calls.csv", index_col=0)


def read_fixture(name):
    directory = FORMAT_1 if name in CALLS.index else FORMAT_2
    return json.loads((directory / f"{name}.json").read_text())


@pytest.mark.parametrize("name", CALLS_2.index.unique())
def test_format_2_opens_and_scores_as_it_did(name):
    signature = Signature.load(FORMAT_2 / f"{name}.json")
    calls, expected = signature.predict(SAMPLES_2), CALLS_2.loc[name]
    numbers = ["score", "probability"]
    np.testing.assert_allclose(calls[numbers], expected[numbers], rtol=0, atol=1e-9)
    assert calls["call"].astype(str).tolist() == expected["call"].tolist()
    assert json.loads(signature.to_json()) == read_fixture(name)


def test_combined_model_requires_its_covariates():
    with pytest.raises(InputError, match="needs the covariates 'age'"):
        Signature.load(FORMAT_2 / "combined.json").predict(SAMPLES_2.drop(columns="age"))


@pytest.mark.parametrize("name", CALLS.index.unique())
def test_format_1_opens_and_scores_as_it_did(name):
    signature = Signature.load(FORMAT_1 / f"{name}.json")
    calls, expected = signature.predict(SAMPLES), CALLS.loc[name]
    np.testing.assert_allclose(calls["score"], expected["score"], rtol=0, atol=1e-9)
    assert calls["call"].tolist() == expected["call"].tolist()
    assert calls["equivocal"].tolist() == expected["equivocal"].tolist()
    assert json.loads(signature.to_json()) == read_fixture(name)


def test_the_documented_formulas_give_the_score():
    classifier, sample = read_fixture("membas")["classifier"], SAMPLES.iloc[5]

    def compute_membership(feature, k):
        name = feature["name"]
        if feature["membership"] == "frequency":
            return feature["frequencies"][sample[name]][k]

        def scale_value(column):
            return min(max((sample[column] - feature["low"]) / feature["span"], 0), 1)

        if feature["membership"] == "gaussian":
            sd = max(feature["sds"][k], 0.01)
            return math.exp(-(((scale_value(name) - feature["means"][k]) / sd) ** 2) / 2)
        lowers = scale_value(f"{name}_lower"), feature["lowers"][k]
        uppers = scale_value(f"{name}_upper"), feature["uppers"][k]
        shared = min(uppers) - max(lowers)
        return (max(shared, 0) / (max(uppers) - min(lowers)) + 1 - max(-shared, 0)) / 2

    def compute_adequacy(k):
        features, exigency = classifier["features"], classifier["exigency"]
        total = sum(feature["weight"] for feature in features)
        t = math.prod(compute_membership(f, k) ** (f["weight"] / total) for f in features)
        s = 1 - math.prod((1 - compute_membership(f, k)) ** (f["weight"] / total) for f in features)
        return exigency * t + (1 - exigency) * s

    expected = CALLS.loc["membas", "score"].iloc[5]
    assert compute_adequacy(1) / (compute_adequacy(0) + compute_adequacy(1)) == pytest.approx(
        expected, abs=1e-9
    )


def list_paths(value, path=()):
    """Yield the path of everything in a document but its provenance, and its lists' later items."""
    if isinstance(value, dict | list) and path != ("provenance",):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield (*path, key)
            yield from list_paths(value[key], (*path, key))


def load_changed(tmp_path, name, path, value):
    document = parent = read_fixture(name)
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    (tmp_path / "changed.json").write_text(json.dumps(document))
    return Signature.load(tmp_path / "changed.json")


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        ("membas", ["format_version"], 3, "format 3, which is newer.*Upgrade"),
        ("membas", ["format_version"], 0, "no format_version 0"),
        ("membas", ["format"], ..., "not a signature file"),
        ("membas", ["surprise"], 1, "unknown field `surprise`"),
        ("membas", ["decision", "threshold"], 1.5, r"decision\.threshold"),
        ("membas", ["decision", "threshold"], math.nan, "not a signature file"),
        ("membas", ["decision", "positive"], "other", "one of them 'other'"),
        ("membas", ["classifier", "type"], "os.system", r"classifier\.type"),
        ("membas", ["classifier", "prototypes", 0], ..., "one entry for each prototype"),
        ("membas", ["inputs", 0], ..., "no input or step provides it"),
        ("survival", ["decision", "calibration", "baseline"], ..., "baseline"),
        ("strata", ["preparation", 0, "strata", 0], ..., "one entry for each stratum"),
        ("counts", ["preparation", 0, "pseudocount"], 0, "pseudocount"),
        ("combined", ["combination", "means", 0], ..., "one entry for each term"),
        ("intersym", ["steps", 0], ..., "is used where"),
        ("intersym", ["steps", 0, "seed"], ..., "has a seed"),
        ("rough_anfis", ["classifier", "rules", 0, "widths", 0], 0, r"widths\[0\]"),
        ("rough_anfis", ["classifier", "rules", 0, "outputs", 0], ..., "not the signature's"),
    ],
)
def test_corrupt_file_error_names_the_field(tmp_path, name, path, value, message):
    with pytest.raises(ValueError, match=f"changed.json: .*{message}"):
        load_changed(tmp_path, name, path, value)


@pytest.mark.parametrize("name", [*CALLS.index.unique(), *CALLS_2.index.unique()])
@pytest.mark.filterwarnings("ignore::sklearn_fuzzy.signature.CohortWarning")
def test_corrupt_field_raises_only_input_errors(tmp_path, name):
    samples, paths = (
        SAMPLES if name in CALLS.index else SAMPLES_2,
        list(list_paths(read_fixture(name))),
    )
    rejected_count = 0
    for path, value in itertools.product(paths, (..., "word", -1)):
        try:
            load_changed(tmp_path, name, path, value).predict(samples[:2])
        except InputError:
            rejected_count += 1
    assert rejected_count > 2 * len(paths)


@pytest.mark.parametrize("text", [b"", b"[]", b'{"format": "skl', b"\x80\x04pickle", b"[" * 10**5])
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "other").write_bytes(text)
    with pytest.raises(ValueError, match="not a signature file"):
        Signature.load(tmp_path / "other")


def test_a_file_saved_on_windows_opens(tmp_path):
    text = (FORMAT_1 / "membas.json").read_text()
    (tmp_path / "windows.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert json.loads(Signature.load(tmp_path / "windows.json").to_json()) == json.loads(text)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    (path := tmp_path / "signature.json").write_text("earlier")
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        Signature.load(FORMAT_1 / "membas.json").save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
