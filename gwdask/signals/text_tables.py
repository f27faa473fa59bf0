"""Columns of numbers, as people and spreadsheets save them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gwdask.arrays import Floats
from gwdask.errors import InputError

_STRAIN_SIZED = re.compile(r"\d[eE]-\d\d$")
_FIELD = re.compile(r"""[^\s,;"']+""")


def numeric_rows(path: Path, text: str, columns: Sequence[str]) -> Floats:
    """The numbers in the `text` of a file, passing over comments and headings: (rows, columns)."""
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        fields = _FIELD.findall(line.partition("#")[0])
        if not fields or not (rows or _is_number(fields[0]) or _STRAIN_SIZED.search(fields[-1])):
            continue
        if len(fields) != len(columns) or not all(map(_is_number, fields)):
            raise InputError(
                f"Line {number} of {path} is {line.strip()[:60]!r}; expected {len(columns)} "
                f"numbers with decimal points: {', '.join(columns[:-1])} and {columns[-1]}."
            )
        rows.append([float(field) for field in fields])
    return np.reshape(rows, (-1, len(columns)))


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
