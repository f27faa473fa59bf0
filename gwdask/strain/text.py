"""Strain as text: GWOSC's one column under its header, or times beside the samples."""

import gzip
import re
import zlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.io.text_tables import fields_of, is_heading, is_number
from gwdask.strain.masks import Masks, passing_masks
from gwdask.strain.series import briefly_kept, detector_of, place
from gwdask.strain.sources import FileSource

_RATE = re.compile(r"has (\d+) samples per second")
_START = re.compile(r"starting GPS (\d+) duration (\d+)")
_DETECTOR = re.compile(r"strain for (?:\S+ for )?([A-Z]\d)\b")
_SPAN_IN_NAME = re.compile(r"-(\d{9,10})-(\d+)\.")
_HEAD_LINES, _LONGEST_LINE = 64, 1024
# Seconds. A time is written to about this, if it is a GPS time in double precision.
_ROUNDING = 1e-6


class _Head(NamedTuple):
    text: str
    """All that comes before the numbers."""
    lines: int
    columns: int


@dataclass(frozen=True)
class TextSource(FileSource):
    """A whole file. It passes every flag."""

    def read(self, start: int, end: int) -> tuple[Floats, Masks]:
        samples = _kept_table(self.file)[:, -1]
        if len(samples) != (count := self.end_sample - self.first_sample):
            raise InputError(
                f"{self.file} has {len(samples):,} samples, and its header promises {count:,}. "
                "Download or copy it again."
            )
        return samples[self.samples(start, end)], passing_masks(end - start)


def has_gwosc_header(path: Path) -> bool:
    """Whether it is surely strain."""
    try:
        return bool(_RATE.search(_head(path).text))
    except InputError:
        return False


def text_sources(path: Path) -> list[FileSource]:
    """The strain in a file. Only one without GWOSC's header is read whole."""
    head = _head(path)
    named = _DETECTOR.search(head.text)
    detector = named[1] if named else detector_of(path)
    rate, span = _RATE.search(head.text), _START.search(head.text)
    if rate and span and head.columns == 1:
        start, step, count = float(span[1]), 1 / int(rate[1]), int(span[2]) * int(rate[1])
    elif head.columns == 2 and len(times := _kept_table(path)[:, 0]) > 1:
        start, step, count = times[0], (times[-1] - times[0]) / (len(times) - 1), len(times)
        if not (np.isfinite(step) and np.all(abs(np.diff(times) - step) < step / 4 + _ROUNDING)):
            raise InputError(f"The times in the first column of {path} are not evenly spaced.")
    elif head.columns == 1 and (span := _SPAN_IN_NAME.search(path.name)):
        count = len(_kept_table(path))
        start, step = float(span[1]), int(span[2]) / count
    else:
        raise InputError(
            f"{path} does not say when its samples were taken. Text needs GWOSC's header, a first "
            "column of GPS times, or a name that ends in -START-SECONDS; and decimal points."
        )
    placed = place(path, detector, float(start), float(step), count, "float64")
    if abs(step * placed.sample_rate - 1) * count > 0.5:
        raise InputError(f"{path} has {count:,} samples, too few or many for {step * count:g} s.")
    return [TextSource(*placed)]


def _open(path: Path) -> TextIO:
    opener = gzip.open if path.suffix == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _head(path: Path) -> _Head:
    before: list[str] = []
    try:
        with _open(path) as file:
            for line in islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _HEAD_LINES):
                if (fields := fields_of(line)) and all(map(is_number, fields)):
                    return _Head("".join(before), len(before), len(fields))
                if fields and not is_heading(fields):
                    raise InputError(
                        f"Line {len(before) + 1} of {path} is {line.strip()[:60]!r}; expected a "
                        "sample of strain, perhaps after its GPS time."
                    )
                before.append(" ".join(line.split()) + "\n")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged. Download or copy it again.") from error
    raise InputError(f"{path} is not strain in HDF5, GWF or UTF-8 text, nor a LAL cache.")


def _read_table(path: Path) -> Floats:
    blanks = str.maketrans(",;\"'", "    ")
    try:
        with _open(path) as file:
            lines = (line.translate(blanks) for line in islice(file, _head(path).lines, None))
            return np.loadtxt(lines, ndmin=2)
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged: {str(error).partition(';')[0].rstrip('.')}."
        ) from error


_kept_table = briefly_kept(_read_table)
