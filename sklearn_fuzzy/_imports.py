"""Faster imports of the large libraries, for processes that this package owns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exempt_from_garbage_collection() -> Iterator[None]:
    """Keep the collector from scanning imported modules, which takes longer than a prediction."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
