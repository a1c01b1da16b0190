"""Pairing of sample names that R or a pipeline has changed, and of TCGA barcodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._names import group_names, match_names, normalize_punctuation
from . import _sources

_Pairs = dict[str, list[str]]


class Barcode(NamedTuple):
    """Parts of a TCGA, TARGET or GTEx sample barcode."""

    text: str
    patient: str
    tissue_code: int | None

    def list_prefixes(self) -> list[str]:
        """List the barcodes of this aliquot, its vial, its sample and its patient."""
        boundaries = re.finditer(r"$|-|(?<=-\d\d)[A-Z](?=-|$)", self.text)
        ends = {match.start() for match in boundaries if match.start() >= len(self.patient)}
        return [self.text[:end] for end in sorted(ends, reverse=True)]


class NamePairs(NamedTuple):
    """Result of `pair_samples`."""

    pairs: _Pairs
    names_by_rule: dict[str, list[str]]  # The names that needed more than `match_names`.


def parse_barcode(name: str) -> Barcode | None:
    """Parse `name` as a barcode, whichever punctuation it has."""
    text = re.sub(r"[._]", "-", _strip_path(name).strip().upper())
    for pattern in _sources.BARCODES:
        if match := pattern.fullmatch(text):
            code = match.groupdict().get("tissue")
            return Barcode(text, match["patient"], int(code) if code else None)
    return None


def pair_samples(names: Sequence[str], available: Sequence[str]) -> NamePairs:
    """Pair each name with those in `available` that the first unambiguous rule gives."""
    names, available = (list(dict.fromkeys(filter(None, side))) for side in (names, available))
    pairs = {name: [match] for name, match in match_names(names, available).items()}
    names_by_rule = {}
    for description, apply_rule in _RULES.items():
        if len(pairs) == len(names):
            break
        # A rule sees the paired names too, since they can make another pair ambiguous.
        found = apply_rule(names, available)
        if found := {name: matches for name, matches in found.items() if name not in pairs}:
            pairs |= found
            names_by_rule[description] = list(found)
    return NamePairs(pairs, names_by_rule)


def _strip_path(name: str) -> str:
    stem, suffix_count = _sources.FILE_SUFFIX.subn("", name)
    return re.split(r"[/\\]", stem)[-1] if suffix_count else name


def _pair_by_key(names: list[str], available: list[str], key: Callable[[str], str]) -> _Pairs:
    candidates = group_names(available, key)
    return {
        group[0]: candidates[value]
        for value, group in group_names(names, key).items()
        if len(group) == len(candidates[value]) == 1
    }


def _pair_by_punctuation(names: list[str], available: list[str]) -> _Pairs:
    return _pair_by_key(names, available, normalize_punctuation)


def _pair_by_file_name(names: list[str], available: list[str]) -> _Pairs:
    return _pair_by_key(names, available, lambda name: normalize_punctuation(_strip_path(name)))


def _pair_by_path_part(names: list[str], available: list[str]) -> _Pairs:
    """Pair a path with the only name that it contains between punctuation marks."""
    paths = [name for name in names if _sources.FILE_SUFFIX.search(name)]
    candidates = group_names(available if paths else (), normalize_punctuation)
    pairs = {}
    for path in paths:
        tokens = normalize_punctuation(_sources.FILE_SUFFIX.sub("", path)).split(".")[-30:]
        parts = {".".join(tokens[i:j]) for j in range(len(tokens) + 1) for i in range(j)}
        # A bare number in a path may be a lane or a run.
        found = [part for part in parts if part in candidates and not part.isdecimal()]
        longest = max(found, key=len, default="")
        if len(candidates.get(longest, ())) == 1 and all(part in longest for part in found):
            pairs[path] = candidates[longest]
    taken = {matches[0] for matches in _pair_by_file_name(names, available).values()}
    counts = Counter([*taken, *(matches[0] for matches in pairs.values())])
    return {path: matches for path, matches in pairs.items() if counts[matches[0]] == 1}


def _pair_by_barcode(names: list[str], available: list[str]) -> _Pairs:
    """Pair a barcode with its longest available prefix, or else with all of its extensions."""
    barcodes = {name: barcode for name in names if (barcode := parse_barcode(name))}
    equal, extensions = defaultdict(list), defaultdict(list)
    for name in available if barcodes else ():
        if barcode := parse_barcode(name):
            equal[barcode.text].append(name)
            for prefix in barcode.list_prefixes():
                extensions[prefix].append(name)
    pairs = {
        name: next((equal[p] for p in barcode.list_prefixes() if p in equal), [])
        or extensions[barcode.text]
        for name, barcode in barcodes.items()
    }
    return {name: matches for name, matches in pairs.items() if matches}


# Each key completes the sentence "Matched 3 sample(s) ...".
_RULES = {
    "apart from punctuation or a leading X, which R changes": _pair_by_punctuation,
    "by file name, without its directory and suffix": _pair_by_file_name,
    "by a part of their file path": _pair_by_path_part,
    "by the patient or sample part of their barcode": _pair_by_barcode,
}
