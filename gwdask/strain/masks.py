"""What a store knows about each second of a detector's data."""

from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwdask.arrays import Booleans, Floats


class State(IntEnum):
    """What the samples of a second are like."""

    ABSENT = 0
    """No file covers it."""
    VALID = 1
    INCOMPLETE = 2
    """Some samples are missing, NaN or infinite."""
    FLAT = 3
    """It touches a second or more of one repeated value."""


class Quality(IntFlag):
    """GWOSC's data-quality flags. A set bit means that the second passes."""

    DATA = 1
    CBC_CAT1 = 2
    CBC_CAT2 = 4
    CBC_CAT3 = 8
    BURST_CAT1 = 16
    BURST_CAT2 = 32
    BURST_CAT3 = 64


class Injections(IntFlag):
    """GWOSC's hardware-injection flags. A set bit means that there is no such injection."""

    NO_CBC_HW_INJ = 1
    NO_BURST_HW_INJ = 2
    NO_DETCHAR_HW_INJ = 4
    NO_CW_HW_INJ = 8
    NO_STOCH_HW_INJ = 16


Masks = NDArray[np.uint8]
"""Shaped (3, seconds): the rows `STATE`, `QUALITY` and `INJECTIONS`."""

STATE, QUALITY, INJECTIONS = range(3)


@dataclass(frozen=True)
class Block:
    """Consecutive whole seconds of one detector."""

    strain: Floats
    """Shaped (seconds, sample rate); NaN where there is no sample."""
    masks: Masks
    glitches: list[dict[str, Any]] = field(default_factory=list)
    """A row for each simulated glitch that peaks in it."""


def passing_masks(seconds: int) -> Masks:
    """The masks of valid data that pass every flag."""
    column = np.array([[State.VALID], [sum(Quality)], [sum(Injections)]], np.uint8)
    return np.repeat(column, seconds, axis=1)


def flags_by_name(
    flags: type[IntFlag], values: NDArray[Any], names: list[str]
) -> NDArray[np.uint8]:
    """Move a file's bits to where `flags` has them. A flag that the file lacks is passed."""
    mask = np.full(len(values), sum(flags), np.uint8)
    for bit, name in enumerate(names):
        if name in flags.__members__:
            mask[(values.astype(np.int64) >> bit) & 1 == 0] &= sum(flags) - flags[name]
    return mask


def true_runs(flags: Booleans) -> NDArray[np.intp]:
    """The half-open index ranges in which `flags` is true, shaped (runs, 2)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def sample_states(strain: Floats) -> NDArray[np.uint8]:
    """The `State` of each row of `strain`, which is shaped (seconds, sample rate)."""
    rate = strain.shape[1]
    samples = strain.ravel()
    states = np.full(len(strain), State.VALID, np.uint8)
    repeats = true_runs(samples[1:] == samples[:-1])
    for first, last in repeats[repeats[:, 1] - repeats[:, 0] + 1 >= rate]:
        states[first // rate : last // rate + 1] = State.FLAT
    states[~np.isfinite(strain).all(axis=1)] = State.INCOMPLETE
    return states
