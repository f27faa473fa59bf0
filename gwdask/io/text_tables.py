"""Columns of numbers, as people and spreadsheets save them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gwdask.arrays import Floats
from gwdask.errors import InputError

# No heading ends in a strain or a GPS time.
_DATUM = re.compile(r"\d[eE]-\d\d$|^\d{9,10}(\.\d*)?$")
_GROUPED = re.compile(r"\d{1,3}(\.\d{3}){2,}")
# A spreadsheet's errors start as a comment does.
_COMMENT = re.compile(r"#(?!N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!).*")
_FIELD = re.compile(r"""[^\s,;"']+""")


def numeric_rows(path: Path, text: str, *forms: Sequence[str]) -> Floats:
    """The numbers in the `text` of a file, passing over comments and headings: (rows, columns).

    Each of the `forms` names the columns that it may have. The first row chooses among them.
    """
    rows: list[list[float]] = []
    columns = forms[0]
    for number, line in enumerate(text.splitlines(), 1):
        fields = fields_of(line)
        if not fields or (not rows and is_heading(fields)):
            continue
        if not rows:
            columns = next((form for form in forms if len(form) == len(fields)), columns)
        if len(fields) != len(columns) or not all(map(is_number, fields)):
            raise InputError(
                f"Line {number} of {path} is {line.strip()[:60]!r}; expected {len(columns)} "
                f"numbers with decimal points: {', '.join(columns[:-1])} and {columns[-1]}."
            )
        rows.append([float(field) for field in fields])
    return np.reshape(rows, (-1, len(columns)))


def is_heading(fields: list[str]) -> bool:
    """Whether a line above the numbers is words, and no damaged row of them."""
    if is_number(fields[0]) or _GROUPED.fullmatch(fields[0]) or _DATUM.search(fields[-1]):
        return False
    return 2 * sum(map(is_number, fields)) <= len(fields)


def fields_of(line: str) -> list[str]:
    """What stands between its separators, before any comment."""
    return _FIELD.findall(_COMMENT.sub("", line))


def is_number(field: str) -> bool:
    """Whether Python reads it as one."""
    try:
        float(field)
    except ValueError:
        return False
    return True
