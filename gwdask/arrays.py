"""Names for the array types that cross module boundaries."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]

Columns = dict[str, NDArray[Any]]
"""A table in memory: arrays of equal length, by column name."""


def select_rows(columns: Columns, rows: Integers | Booleans | slice) -> Columns:
    """The given rows of every column."""
    return {name: values[rows] for name, values in columns.items()}


def concatenate_rows(tables: list[Columns]) -> Columns:
    """One table from one or more that have the same columns."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def digest(*arrays: NDArray[Any]) -> str:
    """Of their bytes, for a key."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def plain(value: float) -> float | None:
    """As JSON holds it: NaN becomes None."""
    return None if np.isnan(value) else float(value)


def phasors(turns: Floats) -> Complexes:
    """exp(2 pi i turns), in single precision."""
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    values = np.empty(angles.shape, np.complex64)
    values.real, values.imag = np.cos(angles), np.sin(angles)
    return values
