"""The decorators for compiled loops."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from gwdask.kernels.cache import KernelCache

ZERO = cast(int, np.intp(0))
"""For an argument, or what becomes one. With a plain 0, Numba would compile the callee twice."""

# Every fast-math flag but those that assume there is no NaN or infinity.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile `function` with Numba on first use, and keep the result on disk."""
    compiled: Any = numba.njit(**_OPTIONS, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` that makes and returns no array or list, and calls only others like it.

    It need not count references to its arguments, which costs more than a short function's work.
    """
    return kernel(function, _nrt=False)
