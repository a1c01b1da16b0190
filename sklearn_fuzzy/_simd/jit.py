"""JIT options and the on-disk cache of all kernels."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

# Fused multiply-add only: the other fast-math flags assume away NaN or reorder sums.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_SIMD_FILES = frozenset(Path(__file__).parent.glob("*.py"))


class _LeanKernelCache(FunctionCache):
    """Cache that loads machine code without first initializing numba's compiler.

    Initialization takes about 0.2 s, which is most of the cost of scoring one patient. Lean
    kernels link only against numba's runtime, and a cache miss still initializes the compiler.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return super().load_overload(sig, target_context.subtarget(refresh=lambda: None))


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile a small function into each kernel that calls it."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**_OPTIONS, **options)(function)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call, release the GIL, and cache the code on disk where possible."""
    return _compile_cached(function, FunctionCache)


def compile_lean_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that allocates nothing, and so needs no atomic reference counts."""
    return _compile_cached(function, _LeanKernelCache, _nrt=False)


def compile_reduction_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel whose sums may be reordered, so that its dot products vectorize."""
    return _compile_cached(function, FunctionCache, fastmath={"contract", "reassoc"})


def _compile_cached(function: Callable[..., Any], cache_type: type, **options: Any) -> Any:
    # numba notices edits only to the kernel's own file, so the cache key includes a digest of
    # the other files that are compiled into it.
    paths = sorted(_find_helper_files(function, set(_SIMD_FILES)))
    digest = hashlib.sha256(b"".join(map(_hash_file, paths)))
    function.__qualname__ += f"_{digest.hexdigest()[:8]}"
    kernel = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError):  # Raised if no cache directory is writable.
        kernel._cache = cache_type(function)
    return kernel


@cache
def _hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _find_helper_files(function: Callable[..., Any], found: set[Path]) -> set[Path]:
    for value in list(function.__globals__.values()):
        if is_jitted(value) and (path := Path(inspect.getfile(value.py_func))) not in found:
            found.add(path)
            _find_helper_files(value.py_func, found)
    return found
