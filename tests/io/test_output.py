import csv
import os

import pandas as pd
import pytest

from sklearn_fuzzy import io
from sklearn_fuzzy.exceptions import InputError

NAMES = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=kept", "'plain", "-1.5", "+", 'a,"b"\nc', "007"]


def test_write_csv_escapes_formulas_reversibly(tmp_path):
    frame = pd.DataFrame(
        {"=x": -1.5, "call": pd.Categorical(NAMES)}, pd.Index(NAMES, name="sample")
    )
    path = tmp_path / "new" / "calls.csv"
    io.write_csv(frame, path, index=True)
    with path.open(newline="", encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1.5", "+"}
    restored = io.read_clinical(path)
    assert restored.index.tolist() == restored["call"].tolist() == NAMES
    assert restored["=x"].eq(-1.5).all()
    assert io.read_gene_list(path, column="sample") == NAMES
    assert frame["call"].tolist() == NAMES


def test_write_text_keeps_old_file_on_failure(tmp_path):
    path = tmp_path / "signature.json"
    io.write_text(path, "old")
    with pytest.raises(UnicodeEncodeError):
        io.write_text(path, "new \ud800")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_text_rejects_directory(tmp_path):
    with pytest.raises(InputError, match="not an ordinary file"):
        io.write_text(tmp_path, "text")


def test_write_text_removes_only_stale_temporary_files(tmp_path):
    stale, recent = (tmp_path / f".{digit * 12}.calls[1].csv" for digit in "01")
    unrelated = tmp_path / ".backup.calls[1].csv"
    for path in (stale, recent, unrelated):
        path.touch()
    for path in (stale, unrelated):
        os.utime(path, (0, 0))
    io.write_text(tmp_path / "calls[1].csv", "text")
    assert set(tmp_path.iterdir()) == {recent, unrelated, tmp_path / "calls[1].csv"}


def test_atomic_path_cleans_up_after_interrupt(tmp_path):
    def write_partially():
        with io.atomic_path(tmp_path / "calls.csv") as temporary:
            temporary.write_text("partial")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_partially()
    assert list(tmp_path.iterdir()) == []
