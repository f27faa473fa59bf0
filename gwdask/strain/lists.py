"""Lists of segments and of gates, in the text formats that the field passes round."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.io.text_tables import numeric_rows

Lists = Path | Mapping[Any, Path] | None
"""One file for all detectors, or one for each of some."""

_LARGEST_FILE = 64 * 2**20
_EARLIEST_GPS, _LATEST_GPS = 5e8, 2.0**31
# Seconds. No glitch is as long as this; and a duration may be rounded by so much.
_LONGEST_GATE, _ROUNDING = 1000, 0.01
_SHORTENED = re.compile(r"(?<![\d.])\d\.\d{1,8}[eE]\+?0?9\b")


def list_of(lists: Lists, detector: str) -> Path | None:
    """The file that applies to it."""
    return lists.get(detector) if isinstance(lists, Mapping) else lists


def read_segments(path: Path) -> segmentlist:
    """From columns of start and end; perhaps with the duration after, and a number before those."""
    rows = _rows(
        path, ("start", "end"), ("start", "end", "duration"), ("number", "start", "end", "duration")
    )
    start, end, *duration = rows.T[rows.shape[1] // 4 :]
    _require(path, rows, (start >= _EARLIEST_GPS) & (end < _LATEST_GPS), "holds no GPS times")
    _require(path, rows, end >= start, "ends before it starts")
    if duration:
        _require(path, rows, abs(end - start - duration[0]) < _ROUNDING, "has the wrong duration")
    return _joined(start, end)


def read_gates(path: Path) -> segmentlist:
    """From PyCBC's columns: the centre, half the width, and a taper that is not needed."""
    rows = _rows(path, ("centre", "half-width", "taper"))
    centre, half, _ = rows.T
    _require(path, rows, (centre >= _EARLIEST_GPS) & (centre < _LATEST_GPS), "holds no GPS time")
    _require(path, rows, (half > 0) & (half < _LONGEST_GATE), "has no half-width in seconds")
    return _joined(centre - half, centre + half)


def _rows(path: Path, *forms: tuple[str, ...]) -> Floats:
    if not path.is_file():
        raise InputError(f"The list {path} is not a file.")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is over {_LARGEST_FILE >> 20} MB: too big for a list.")
    text = path.read_text("utf-8-sig", "replace")
    if shortened := _SHORTENED.search(text):
        raise InputError(f"{path} has {shortened[0]}, a GPS time that has lost its last digits.")
    rows = numeric_rows(path, text, *forms)
    # An empty list is usual, but one in another format must not pass for it.
    if not len(rows) and (re.search(r"^[^#\n]*\d{9}", text, re.MULTILINE) or "\0" in text):
        raise InputError(f"{path} is not UTF-8 text in columns of {', '.join(forms[0])}.")
    return rows


def _require(path: Path, rows: Floats, sound: np.ndarray, fault: str) -> None:
    if not sound.all():
        row = " ".join(f"{own:.15g}" for own in rows[sound.argmin()])
        raise InputError(f"In {path}, the row '{row}' {fault}.")


def _joined(starts: Floats, ends: Floats) -> segmentlist:
    return segmentlist(map(segment, starts.tolist(), ends.tolist(), strict=True)).coalesce()
