import html
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from sklearn_fuzzy._reporting.document import Report
from sklearn_fuzzy.cli import main
from sklearn_fuzzy.cli._study import run_study_command
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.study import StudySettings

MARKUP_NAMES = ["<script>document.title='x'</script>", "$x_1$", "=1+1", r"$\nonsense{$"]
EMPTY_REPORT = Report("", None, [], [])
METRICS = {"auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity"}


def run_command(*arguments):
    return CliRunner().invoke(main, ["study", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Genes in rows, samples in another order, and names that look like markup or formulas."""
    directory = tmp_path_factory.mktemp("study")
    data = make_cohort(70, 60, n_informative=4, effect=1.5)
    samples = dict(zip(data.expression.index, MARKUP_NAMES, strict=False))
    genes = dict(zip(data.informative, MARKUP_NAMES, strict=True))
    data.expression.rename(index=samples, columns=genes).T.to_csv(directory / "genes.csv")
    clinical = data.clinical.rename(index=samples, columns={"age": "<i>$age_$"})
    clinical.iloc[::-1].to_csv(directory / "patients.csv")
    return directory / "genes.csv", "--clinical", directory / "patients.csv"


@pytest.fixture(scope="module")
def finished(files):
    out = files[0].parent / "out"
    options = (
        "--target Grade --positive 3 --negative 1.0 --time time --event event --horizon 5 "
        "--covariate <i>$age_$ --repeats 1 --permutations 19 --random-signatures 19 --jobs 1"
    )
    result = run_command(*files, *options.split(), "--out", out)
    assert result.exit_code == 0, result.output
    return out, result.stdout


def test_results_hold_the_documented_keys(finished):
    out, stdout = finished
    results = json.loads((out / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert {"n_samples", "n_features", "signature", "versions", "seed", "settings"} <= set(results)
    assert len(results["baselines"]) == 9
    for estimates in (results["held_out"], *results["baselines"].values()):
        assert all(0 <= estimates[name] <= 1 for name in METRICS)
    for section in map(results["survival"].get, ("held_out", "intermediate")):
        assert {"n", "hazard_ratio", "ci_low", "ci_high", "logrank_p"} <= set(section)
    assert results["signal"]
    assert results["verdict"] in stdout


def test_names_stay_text_in_a_spreadsheet(finished):
    predictions = pd.read_csv(finished[0] / "predictions.csv")
    assert list(predictions)[:4] == ["sample", "score", "call", "equivocal"]
    assert "'=1+1" in set(predictions["sample"])
    assert "'=1+1" in set(pd.read_csv(finished[0] / "signature.csv")["feature"])


def test_report_is_one_file_in_which_names_stay_text(finished):
    page = (finished[0] / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "<i>" not in page
    assert all(name in html.unescape(page) for name in MARKUP_NAMES)
    assert "not a diagnostic device" in page
    assert set(re.findall(r'(?:src|href)="(#|\w+)', page)) == {"data", "#"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_chromium_shows_every_figure_and_no_overflow(finished, tmp_path):
    # The report allows no script, so a frame around it does the measuring.
    (tmp_path / "frame.html").write_text(
        f"""<iframe width="420" src="{(finished[0] / "report.html").as_uri()}"></iframe>
        <script>onload = () => {{
          const page = frames[0].document, root = page.documentElement;
          document.body.textContent = JSON.stringify({{
            title: page.title,
            drawn: [...page.images].map(image => image.naturalWidth > 0 && image.width > 0),
            overflow: root.scrollWidth > root.clientWidth,
          }});
        }}</script>"""
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    command.append((tmp_path / "frame.html").as_uri())
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1])
    assert seen == {
        "title": "Signature study: grade, 3 against 1",
        "drawn": [True] * len(list(finished[0].glob("figures/*.svg"))),
        "overflow": False,
    }


def test_failed_run_leaves_the_earlier_results(files, finished):
    out = finished[0]
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    result = run_command(*files, "--target", "grade", "--positive", "7", "--out", out)
    assert result.exit_code == 2
    assert "no label '7'" in result.stderr
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_input_is_not_written_over(files, finished):
    out = finished[0]
    options = "--target", "grade", "--positive", "3", "--genes", out / "signature.csv"
    assert "would replace the input" in run_command(*files, *options, "--out", out).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "EXPRESSION"),
        ("absent.csv --out x", "does not exist"),
        ("--example simulated --sensitivity 90", "sensitivity"),
        ("--example simulated --method svm", "membas"),
    ],
)
def test_invalid_options_exit_with_status_2(arguments, cause):
    result = run_command(*arguments.split())
    assert result.exit_code == 2
    assert cause in result.stderr


def test_every_setting_is_an_option():
    options = {parameter.name for parameter in run_study_command.params}
    assert options - {"expression", "example", "clinical", "cohorts", "out"} == set(
        StudySettings.__dataclass_fields__
    )


def test_module_is_the_command_and_its_help_loads_no_numerics():
    command = [sys.executable, "-X", "importtime", "-m", "sklearn_fuzzy", "study", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("Usage: sklearn-fuzzy study")
    assert "numba" not in done.stderr


def test_predict_writes_nothing_if_it_cannot_write_everything(files, finished, tmp_path):
    inputs = finished[0] / "signature.json", files[0], "--align", "cohort"
    outputs = "--out", tmp_path / "calls.csv", "--save-aligned", files[0] / "aligned.json"
    result = CliRunner().invoke(main, ["predict", *map(str, inputs + outputs)])
    assert result.exit_code == 2
    assert "is not a directory" in result.stderr
    assert not list(tmp_path.iterdir())


def test_defect_keeps_its_traceback(monkeypatch):
    def raise_defect(*arguments, **options):
        raise ValueError("a defect")

    monkeypatch.setattr("sklearn_fuzzy.study._study.discover_signature", raise_defect)
    with pytest.raises(ValueError, match="a defect"):
        run_command("--example", "simulated")


def test_out_of_memory_gives_a_message(monkeypatch):
    def raise_memory_error(*arguments, **options):
        raise MemoryError("Unable to allocate 80 GiB.")

    monkeypatch.setattr("sklearn_fuzzy.study._study.discover_signature", raise_memory_error)
    result = run_command("--example", "simulated")
    assert (result.exit_code, result.stderr.splitlines()[-1][:21]) == (1, "Error: Out of memory.")


def test_sigterm_unwinds_and_leaves_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "sklearn_fuzzy.io.write_csv", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    monkeypatch.setattr("sklearn_fuzzy.study._study.build_study_report", lambda _: EMPTY_REPORT)
    options = "--repeats 1 --permutations 0 --random-signatures 0 --no-baselines --jobs 1"
    result = run_command("--example", "gbsg2", *options.split(), "--out", tmp_path)
    assert result.exit_code == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
