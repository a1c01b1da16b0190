"""Progress bars with the remaining time, shown only for long interactive runs."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO, TypeVar

Item = TypeVar("Item")

DELAY_SECONDS = 3.0
_state = threading.local()


@contextmanager
def suppress_progress() -> Iterator[None]:
    """Hide this thread's progress bars, for work that an outer bar already counts."""
    was_suppressed = getattr(_state, "suppressed", False)
    _state.suppressed = True
    try:
        yield
    finally:
        _state.suppressed = was_suppressed


def show_progress(
    items: Iterable[Item], *, total: int | None = None, description: str
) -> Iterable[Item]:
    """Iterate with a bar if stderr is a terminal or a notebook; ``TQDM_DISABLE=1`` hides it."""
    if getattr(_state, "suppressed", False) or not _is_interactive(sys.stderr):
        return items
    from tqdm import tqdm  # Deferred to keep the start-up of batch jobs short.

    return tqdm(
        items, total=total, desc=description, delay=DELAY_SECONDS, mininterval=0.5, leave=False
    )


def _is_interactive(stream: TextIO | None) -> bool:
    is_notebook = type(stream).__module__.startswith("ipykernel.")
    return is_notebook or (stream is not None and stream.isatty())
