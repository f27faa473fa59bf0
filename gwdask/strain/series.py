"""What a file of any format must say of a series of strain: whose it is, and when."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gwdask.config.section import DETECTORS
from gwdask.errors import InputError

SAMPLE_RATES = (1024, 2048, 4096, 8192, 16384)
STRAIN_CHANNEL = re.compile(r"strain|hrec|hoft|^/?[HKLV]1$", re.IGNORECASE)

_LATEST_GPS = 2**31 - 1
_DETECTOR_IN_CHANNEL = re.compile(r"(?:^|/)([A-Z]\d)(?=$|[:/_-])", re.IGNORECASE)
# The field's own way of naming files comes first, because their versions look like Virgo.
_DETECTOR_IN_FILE_NAME = [
    re.compile(r"^(?:[A-Z]-)?([A-Z]\d)(?:[_-][^-]*)?-\d+-\d+\b"),
    re.compile(r"(?<![A-Za-z0-9])([HKLhkl]1|V1|^v1)(?![A-Za-z0-9])"),
]
_MOST_LISTED = 8
# Seconds for which a process keeps what it last decoded.
_KEPT_SECONDS = 10


class Placed(NamedTuple):
    """The first fields of a `Source`, and then the seconds by which its samples were moved."""

    path: Path
    detector: str
    sample_rate: int
    first_sample: int
    end_sample: int
    dtype: str
    shift: float


def place(path: Path, detector: str, start: float, step: float, count: int, dtype: str) -> Placed:
    """Of `count` samples from GPS `start`, `step` seconds apart. One falls on each whole second."""
    if detector not in DETECTORS:
        raise InputError(f"{path} is from {detector}; gwdask knows {', '.join(DETECTORS)}.")
    # A step that was worked out from two GPS times is right to a quarter of a microsecond.
    rate = next((rate for rate in SAMPLE_RATES if abs(step - 1 / rate) < 2.5e-7), None)
    if rate is None:
        raise InputError(
            f"{path} is sampled at {1 / step if step else math.inf:.6g} Hz. Resample it to one of "
            f"{', '.join(map(str, SAMPLE_RATES))} Hz."
        )
    if not count:
        raise InputError(f"{path} holds no samples.")
    if not 0 <= start <= _LATEST_GPS - count / rate:
        raise InputError(f"{path} starts at {start:g}, which is not a GPS time.")
    first = math.floor(Fraction(start) * rate + Fraction(1, 2))
    shift = float(Fraction(first, rate) - Fraction(start))
    return Placed(path, detector, rate, first, first + count, dtype, shift)


def detector_of(path: Path, labels: Iterable[str] = ()) -> str:
    """The one that a series' `labels` name, or else its file's name."""
    for match in filter(None, map(_DETECTOR_IN_CHANNEL.search, labels)):
        return match[1].upper()
    for pattern in _DETECTOR_IN_FILE_NAME:
        if len(names := {name.upper() for name in pattern.findall(path.name)}) == 1:
            return str(names.pop())
    raise InputError(
        f"{path} does not say which detector it is from. Begin the name of the file, or of the "
        f"series in it, with one of {', '.join(DETECTORS)}."
    )


def among(channels: Sequence[str], labels: Iterable[str]) -> bool:
    """Whether the user has asked for a series of these `labels`."""
    return not {own.lower().lstrip("/") for own in labels}.isdisjoint(map(str.lower, channels))


def listed(names: Sequence[str]) -> str:
    """For a message."""
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def briefly_kept[Result](decode: Callable[..., Result]) -> Callable[..., Result]:
    """For a format that is decoded whole, although several tasks in a row each want a part."""

    @lru_cache(maxsize=2)
    def decoded(stamp: int, path: Path, *arguments: Any) -> Result:
        return decode(path, *arguments)

    timers: list[threading.Timer] = []

    def read(path: Path, *arguments: Any) -> Result:
        while timers:
            timers.pop().cancel()
        result = decoded(path.stat().st_ctime_ns, path, *arguments)
        timers.append(timer := threading.Timer(_KEPT_SECONDS, decoded.cache_clear))
        timer.daemon = True
        timer.start()
        return result

    return read
