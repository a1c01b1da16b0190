"""Matching of names and labels, and their formatting in messages."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import pandas as pd

from .exceptions import InputError

_ZEROS_AFTER_POINT = re.compile(r"([-+]?\d+)(?:\.0+|(\.\d*[1-9])0+)")
_MAX_QUOTED_LENGTH = 60
_VERSIONED_ACCESSION = re.compile(r"(ens[a-z]*\d{11}|[nx][mrp]_\d+)\.\d+")
_R_PREFIX = re.compile(r"^x(?=[\d\W_])")
_PUNCTUATION = re.compile(r"[\W_]")


class Note(msgspec.Struct, frozen=True):
    """Statement of what was left out or assumed, with the sample names kept apart.

    Attributes
    ----------
    text : str
        Whole sentences with counts and reasons. It holds no sample name or path, so it can be
        shared.
    samples : tuple of str
        Names of the samples concerned. ``str(note)`` appends the first few to `text`.
    """

    text: str
    samples: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.samples:
            return self.text
        return f"{self.text.removesuffix('.')}: {quote_names(self.samples)}."


def label_text(value: Any) -> str:
    """Convert a label or a name to text.

    Parameters
    ----------
    value : object
        A cell of a table.

    Returns
    -------
    str
        ``"3"`` for ``3.0``, and ``""`` for a missing value.
    """
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else str(value).removesuffix(".0")


def normalize_name(name: Any) -> str:
    """Remove differences of letter case, whitespace and trailing decimal zeros from `name`."""
    text = name if isinstance(name, str) else label_text(name)
    text = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    number = text.endswith("0") and _ZEROS_AFTER_POINT.fullmatch(text)
    return number[1] + (number[2] or "") if number else text


def normalize_punctuation(name: Any) -> str:
    """Normalize `name` so that it equals its form after R's ``make.names``."""
    return _PUNCTUATION.sub(".", _R_PREFIX.sub("", normalize_name(name)))


def normalize_gene(name: Any) -> str:
    """Normalize `name`, and remove the version of an Ensembl or RefSeq accession."""
    text = normalize_name(name)
    accession = _VERSIONED_ACCESSION.fullmatch(text)
    return accession[1] if accession else text


def quote_names(names: Iterable[Any], max_count: int = 5) -> str:
    """Format the first `max_count` names for a message, and count the rest."""
    texts = [label_text(name) for name in names]
    quoted = ", ".join(
        repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")
        for text in texts[:max_count]
    )
    return quoted if len(texts) <= max_count else f"{quoted} and {len(texts) - max_count:,} more"


def find_duplicate_names(names: Iterable[str]) -> list[str]:
    """Return the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def match_names(wanted: Iterable[Any], available: Iterable[Any]) -> dict[Any, Any]:
    """Pair names that are the same apart from letter case, stray spaces, and 3 or 3.0.

    Equal names pair first. The others pair only where neither has a second candidate.
    ``007`` and ``7`` are different names.

    Parameters
    ----------
    wanted, available : iterable
        The names to look for, and those to look among.

    Returns
    -------
    dict
        Each wanted name that was found, in order, with its spelling in `available`.
    """
    return match_by_keys(wanted, available, [normalize_name])


def match_genes(required: Iterable[Any], available: Iterable[Any]) -> dict[Any, Any]:
    """Pair gene identifiers, whatever their version and whatever R made of their punctuation.

    Beyond the rule of `match_names`, ``ENSG00000000003.13`` pairs with ``ENSG00000000003.15``
    and ``ENSG00000000003``, ``HLA-A`` with ``HLA.A``, and ``TP53`` with ``TP53|7157``, where
    neither has a second candidate.

    Parameters
    ----------
    required, available : iterable
        The identifiers to look for, and those to look among.

    Returns
    -------
    dict
        Each required identifier that was found, in order, with its spelling in `available`.
    """
    required, available = list(required), list(available)
    keys: list[Callable[[Any], str]] = [normalize_name, normalize_gene, normalize_punctuation]
    # If both sides have the form SYMBOL|id, different ids are different probes.
    if sum(any("|" in str(name) for name in names) for names in (required, available)) == 1:
        keys.append(lambda name: normalize_gene(label_text(name).partition("|")[0]))
    return match_by_keys(required, available, keys)


def match_by_keys(
    required: Iterable[Any], available: Iterable[Any], keys: Iterable[Callable[[Any], str]]
) -> dict[Any, Any]:
    """Pair equal names, then for each key function the unpaired names that alone share a key."""
    required, unpaired = list(dict.fromkeys(required)), {name: name for name in available}
    pairs = {name: unpaired.pop(name) for name in required if name in unpaired}
    for key in keys:
        if len(pairs) == len(required) or not unpaired:
            break
        candidates = group_names(unpaired, key)
        for value, names in group_names((n for n in required if n not in pairs), key).items():
            if len(names) == len(candidates[value]) == 1:
                pairs[names[0]] = unpaired.pop(candidates[value][0])
    return {name: pairs[name] for name in required if name in pairs}


def find_column(frame: pd.DataFrame, name: str) -> Any:
    """Find a column whatever the letter case and stray spaces.

    Parameters
    ----------
    frame : DataFrame
        The table to look in.
    name : str
        The name as it was typed.

    Returns
    -------
    str
        The name as the table has it.

    Raises
    ------
    InputError
        If no column has that name, or several do.
    """
    return find_name(name, frame.columns.tolist(), "column")


def find_label(values: Iterable[Any], label: Any) -> Any:
    """Find a label whatever the letter case and stray spaces, and written as 3 or 3.0.

    Parameters
    ----------
    values : array-like
        The samples' labels.
    label : str or number
        The label as it was typed.

    Returns
    -------
    object
        The label as `values` has it, to compare with ``==``.

    Raises
    ------
    InputError
        If no sample has that label.
    """
    labels = pd.Series(list(values), dtype=object).dropna().unique().tolist()
    return find_name(label, sorted(labels, key=label_text), "label")


def find_name(name: Any, available: list[Any], kind: str) -> Any:
    """Find `name` in `available`, or raise an error that lists the choices of this `kind`."""
    groups = group_names(available)
    similar = groups.get(normalize_name(name), [])
    found = [other for other in similar if other == name] or similar
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Several {kind}s are called {name!r}: {quote_names(found)}.")
    closest = difflib.get_close_matches(normalize_name(name), groups, n=1)
    hint = f" Did you mean {quote_names(groups[closest[0]])}?" if closest else ""
    choices = f"The {kind}s are {quote_names(available, 20)}." if available else "There are none."
    raise InputError(f"There is no {kind} {name!r}.{hint} {choices}")


def unify_spelling(cells: list[str]) -> list[str | None]:
    """Replace each label with its most frequent spelling, and empty cells with None."""
    counts = Counter(filter(None, cells))
    groups = group_names(sorted(counts, key=lambda text: (-counts[text], len(text), text)))
    if len(groups) == 1:  # Only letter case distinguishes these labels, as in AA, Aa and aa.
        return [cell or None for cell in cells]
    spelling = {text: group[0] for group in groups.values() for text in group}
    return [spelling.get(cell) for cell in cells]


def group_names(
    names: Iterable[Any], key: Callable[[Any], str] = normalize_name
) -> defaultdict[str, list[Any]]:
    """Group `names` by their value under `key`."""
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
