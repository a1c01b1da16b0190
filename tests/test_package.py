"""The package's structure: what may import what, and the examples in its docstrings."""

import ast
import doctest
import importlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_fuzzy

ROOT = Path(sklearn_fuzzy.__file__).parent
SOURCES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path.read_text(encoding="utf-8")
    for path in sorted(ROOT.rglob("*.py"))
}


@pytest.fixture(scope="module")
def imports():
    """Each importing module, and the full name of what it imports, in parts."""
    found = []
    for module, source in SOURCES.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                found += [(module, alias.name.split(".")) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, module.rpartition(".")[0])
                found += [(module, [*base.split("."), alias.name]) for alias in node.names]
    return found


def test_other_libraries_are_used_through_their_public_names(imports):
    private = [
        (module, name)
        for module, name in imports
        if name[0] not in ("sklearn_fuzzy", "__future__")
        and any(part.startswith("_") and not part.endswith("__") for part in name)
    ]
    assert not private


def test_the_estimators_load_no_heavy_library():
    program = (
        "import sys, sklearn_fuzzy\n"
        "from sklearn_fuzzy import LAMDA, MEMBAS, IntervalNoise, SignatureCV, cross_evaluate\n"
        "print(*{'lifelines', 'matplotlib', 'distributed'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()


@pytest.mark.parametrize("name", [name for name, source in SOURCES.items() if ">>>" in source])
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name.removesuffix(".__init__"))
    assert not doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE).failed
