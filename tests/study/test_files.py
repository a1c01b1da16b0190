import json
from pathlib import Path

import pytest

from sklearn_fuzzy import InputError
from sklearn_fuzzy._reporting.files import (
    check_writable,
    write_files_atomically,
    write_output_directory,
)


def read_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


@pytest.mark.parametrize("failing_move", range(1, 10))
def test_write_files_atomically_rolls_back_an_interruption(tmp_path, monkeypatch, failing_move):
    before = {"a": "old a", "c": "old c", "stale": "old", "unrelated": "kept"}
    write_files_atomically(tmp_path, before)
    moves, replace = [], Path.replace

    def interrupt_move(source, target):
        moves.append(replace(source, target))
        if len(moves) == failing_move:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt_move)
    with pytest.raises(KeyboardInterrupt):
        write_files_atomically(tmp_path, dict.fromkeys("abc", "new"), stale=["stale"])
    assert read_files(tmp_path) == before


def test_write_output_directory_removes_only_its_own_stale_files(tmp_path):
    write_output_directory(tmp_path, {}, {"a": "old", "figures/stale.svg": "old"}, [])
    (tmp_path / "figures" / "unrelated.svg").write_text("kept")
    write_output_directory(tmp_path, {}, {"a": "new"}, [])
    assert set(read_files(tmp_path)) == {"results.json", "a", "figures/unrelated.svg"}


def test_write_output_directory_ignores_a_manifest_entry_outside_it(tmp_path):
    (tmp_path / "outside").write_text("kept")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.json").write_text(json.dumps({"files": ["../outside"]}))
    write_output_directory(tmp_path / "out", {}, {}, [])
    assert (tmp_path / "outside").read_text() == "kept"


def test_write_output_directory_keeps_a_stale_file_that_is_an_input(tmp_path):
    write_output_directory(tmp_path, {}, {"genes.csv": "old"}, [])
    with pytest.raises(InputError, match="would replace the input"):
        write_output_directory(tmp_path, {}, {}, [tmp_path / "genes.csv"])


def test_check_writable_rejects_a_file_in_the_path(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a directory"):
        check_writable(tmp_path / "file" / "results")
