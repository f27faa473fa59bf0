"""The array types that cross module boundaries, and small operations on them."""

import hashlib
import math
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


def even_parts[Item](items: list[Item], most: int) -> list[list[Item]]:
    """The fewest runs of at most `most` items, as equal as can be."""
    return equal_parts(items, math.ceil(len(items) / most))


def equal_parts[Item](items: list[Item], count: int) -> list[list[Item]]:
    """So many runs of them."""
    return [
        items[len(items) * part // count : len(items) * (part + 1) // count]
        for part in range(count)
    ]


def inside(times: Floats, edges: Floats) -> Booleans:
    """Which `times` lie in the segments whose starts and ends, in turn, are `edges`."""
    return np.asarray(np.searchsorted(edges, times, side="right") % 2, bool)


def nearest_row(table: Columns, gps: float) -> dict[str, Any]:
    """The one whose `gps` is nearest."""
    row = abs(table["gps"] - gps).argmin()
    return {name: own[row] for name, own in table.items()}
