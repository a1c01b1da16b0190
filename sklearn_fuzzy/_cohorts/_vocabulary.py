"""Column names that denote a patient, a batch or an outcome."""

import re

_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")

# `_PATIENT` matches a whole name, in lower case and without separators.
_IDENTIFIER = r"(ids?|identifier|number|num|nbr|no|nr|code|name|barcode|key|uuid|index|label)"
_PERSON = r"(patient|subject|donor|participant|individual|person|animal|mouse|volunteer)"
_PATIENT = re.compile(
    r"(characteristics|bcr|cases|submitter|study|unique|anon(ymi[sz]ed|ymous)?|original|source|id)*"
    rf"(({_PERSON}s?|case)"
    rf"(submitter|study|unique)?{_IDENTIFIER}?|(p|pt|pat|u?subj?|indiv){_IDENTIFIER}|subj|mrn)"
    r"(ch)?\d*"
)
_BATCH_WORD = re.compile(rf"[a-z]*batch(es)?{_IDENTIFIER}?\d*|plates?{_IDENTIFIER}?\d*|strat(a|um)")
_POSITION_WORDS = frozenset({"well", "position", "pos", "row", "column", "col", "size"})

_OUTCOME_WORD = re.compile(
    r"(os|[dr]fs|d[dmr]fs|[pem]fs|bcss|dss|[dpr]fi|tt[pr]|tdm|fu|follow(up)?|futime|fustat"
    r"|surv(ival|ived|time)?|alive|dead|deaths?|died|deceased|vital|cens(or|ored|oring)?|events?"
    r"|relapsed?|recurrence|recurred|progression|metastas[ie]s|prognosis|outcome"
    r"|response|responder)(time|days|months|years|event|status|\d+y)?"
)
_DURATION_WORDS = frozenset({"time", "days", "weeks", "months", "years"})
_QUALIFIER_WORD = re.compile(
    r"overall|disease|distant|local|specific|free|interval|to|last|of|in|at|up|until|since|contact"
    r"|status|ind(icator)?|flag|code|coded|num(eric)?|bin(ary)?|score|class|group|label|log"
    r"|[a-z]|mo(nth|s)?|yrs?|year|day|\d+(y|yrs?)?"
)
# Gene symbols that are also abbreviations of endpoints.
_GENE_SYMBOLS = frozenset({"efs", "ttr", "ttp", "fu", "dpi", "mfs"})


def split_words(name: str) -> list[str]:
    """Split a column name at separators and at changes of letter case, into lower case."""
    return [word.lower() for word in _WORD_BOUNDARY.split(name) if word]


def is_patient_name(name: str) -> bool:
    """Return whether a column name denotes a patient identifier, unlike ``patient_age``."""
    return _PATIENT.fullmatch("".join(split_words(name))) is not None


def is_batch_name(name: str) -> bool:
    """Return whether a column name denotes a batch or a plate, unlike ``platelets``."""
    words = split_words(name)
    return any(map(_BATCH_WORD.fullmatch, words)) and _POSITION_WORDS.isdisjoint(words)


def find_design_names(names: list[str]) -> list[str]:
    """Find the names of patients and batches among feature names, where PID1 is a gene."""
    has_keyword = re.compile(rf"batch|plate|strat|subj|case|{_PERSON}").search
    candidates = (name for name in names if has_keyword(name.lower()))
    return [name for name in candidates if is_patient_name(name) or is_batch_name(name)]


def find_outcome_names(names: list[str], target: str | None, *, among_genes: bool) -> list[str]:
    """Find the names that denote follow-up, or that contain the name of ``target``.

    With ``among_genes`` every word must be about the outcome, so that a gene described as
    "programmed cell death 4" does not match.
    """
    target_words = set(split_words(target or ""))

    def is_outcome_name(name: str) -> bool:
        words = set(split_words(name))
        matched = {word for word in words if _OUTCOME_WORD.fullmatch(word)}
        if "age" not in words:
            matched |= words & _DURATION_WORDS
        if target_words <= words:
            matched |= target_words
        if not matched or name.lower() in _GENE_SYMBOLS:
            return words == {"status"}
        if not among_genes:
            return True
        # A lone abbreviation that is a symbol or has a number, as in OS-9, is a gene.
        letters = {word for word in words if not word.isdecimal()}
        is_numbered = letters != words and all(len(word) <= 3 for word in letters)
        is_symbol = len(letters) == 1 and (is_numbered or letters <= _GENE_SYMBOLS)
        return not is_symbol and all(map(_QUALIFIER_WORD.fullmatch, words - matched))

    # Splitting each of 25,000 names is slow, so one search first finds those with such a word.
    keywords = "|".join(
        [_OUTCOME_WORD.pattern, "status", *_DURATION_WORDS, *map(re.escape, sorted(target_words))]
    )
    has_keyword = re.compile(keywords).search
    return [name for name in names if has_keyword(name.lower()) and is_outcome_name(name)]
