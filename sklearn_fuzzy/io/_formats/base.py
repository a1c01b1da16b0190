"""Interface between a file format and the readers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...exceptions import InputError
from .._grid import Grid
from .._records import Lines


@dataclass(frozen=True)
class ParseOptions:
    """Options of the public readers that concern parsing."""

    decimal: str | None = None
    sheet: str | None = None
    layer: str | None = None
    genes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")


Reader = Callable[[Path, ParseOptions], Grid | pd.DataFrame]


@dataclass(frozen=True)
class FileFormat:
    """File format, with a reader for each kind of content that it can hold.

    A reader returns a grid, or a frame of samples x columns if nothing is left to interpret.
    """

    title: str  # Completes "This is ...".
    suffixes: tuple[str, ...] = ()
    signature: str | None = None  # Matches the start of the text.
    read_expression: Reader | None = None
    read_clinical: Reader | None = None
    read_records: Callable[[Path], Lines] | None = None  # For gene lists and identifier maps.
    embeds_clinical: bool = False  # An expression file of this format describes its samples too.
    has_layers: bool = False
    usage: str = ""  # Ends the message if the file is given as content that it cannot hold.
