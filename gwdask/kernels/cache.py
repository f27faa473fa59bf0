"""Compiled kernels on disk, safe where unlike machines share a file system or cannot write to it.

Numba's own cache numbers its files through an index, so that two processes can store different
kernels under one number. It also misses a change to a kernel that another file's kernel calls.
"""

import hashlib
import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.serialize import dumps

from gwdask.installation import source_digest
from gwdask.io.paths import cache_folder


class _Files:
    """A function's compiled forms, each in a file that is named for all that it depends on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = f"{self._source.stem}.{function.__qualname__}"

    def load(self, key: Any) -> Any:
        for path in self._paths(key):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                stored, code = pickle.loads(path.read_bytes())
                if stored == key:
                    return code
        return None

    def save(self, key: Any, code: Any) -> None:
        for path in self._paths(key):
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(dumps((key, code)))
                draft.replace(path)
            except OSError:
                with suppress(OSError):
                    draft.unlink()
            else:
                return

    def _paths(self, key: Any) -> list[Path]:
        """The `key` holds the arguments' types and the processor's features."""
        text = repr((key, source_digest(self._source), numba.__version__))
        name = f"{self._name}-{hashlib.sha256(text.encode()).hexdigest()[:20]}.nbc"
        chosen = os.environ.get("NUMBA_CACHE_DIR")
        first = Path(chosen) if chosen else self._source.with_name("__pycache__")
        return [first / name, cache_folder() / "kernels" / name]


class _Anywhere(caching.InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """Numba would refuse to cache a function whose folder is read-only."""


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Anywhere,)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Takes the place of the cache that `numba.njit(cache=True)` gives a function."""

    _impl_class = _Results

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(function)
