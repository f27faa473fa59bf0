"""Fitting a bank to the data: where each template starts, and the slices that tasks filter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import lal
import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.filter.groups import NODE_RATIO
from gwdask.signals.waveforms import Binaries, end_frequency

LONGEST_TEMPLATE = 256
"""Seconds."""
_THRESHOLDS = np.arange(4.0, 5.51, 0.25)
_TRIGGERS_WANTED = 2e6
# Rice's formula for a filter with an RMS bandwidth of about 50 Hz: sqrt(2 pi) times that.
_CROSSINGS_PER_SECOND = 130


@dataclass(frozen=True)
class Templates:
    """A bank as it is filtered."""

    binaries: Binaries
    f_start: Floats
    """Where each row of the bank starts, in hertz."""
    slices: Sequence[Integers]
    """Rows of similar duration. Those without power in the band are in none."""
    notes: list[str]
    """How this differs from what the user asked for."""

    def __len__(self) -> int:
        return sum(map(len, self.slices))


def fit_templates(
    bank: Bank, approximant: str, f_low: float, f_high: float, longest_segment: float
) -> Templates:
    """Plan the filtering of `bank` from `f_low` to `f_high` (hertz), on segments up to so long.

    A template lasts at most half of `longest_segment` (seconds), so most of that can hold it whole.
    """
    binaries, notes = bank.binaries, []
    # Whole hertz, because templates share work only if they start together.
    asked = np.maximum(np.floor(bank.f_lower), f_low)
    longest = min(longest_segment / 2, LONGEST_TEMPLATE)
    too_long = chirp_time(binaries, asked) > longest
    fitting = np.ceil((chirp_time(binaries, 1.0) / longest) ** (3 / 8))
    f_start = np.where(too_long, fitting, asked)
    if too_long.any():
        notes.append(
            f"{too_long.sum():,} of {len(bank):,} templates are too long for these data (over "
            f"{longest:.3g} s), and start at a higher frequency, up to {f_start.max():g} Hz."
        )

    f_stop = np.minimum(end_frequency(binaries, approximant), f_high)
    rows = np.flatnonzero(f_stop > f_start * NODE_RATIO)
    if not len(rows):
        raise InputError(
            f"No template has power in the band: with {approximant} and these data they end by "
            f"{f_stop.max():.3g} Hz, and start at {f_start.min():g} Hz or above (inspiral.f_low)."
        )
    if len(rows) < len(bank):
        notes.append(
            f"{len(bank) - len(rows):,} of {len(bank):,} templates have no power above their "
            f"lowest frequency with {approximant}, and are left out."
        )
    rows = rows[np.lexsort((chirp_time(binaries, f_start)[rows], f_start[rows]))]
    slices = np.array_split(rows, count_slices(len(rows), longest_segment))
    return Templates(binaries, f_start, slices, notes)


def count_slices(templates: int, longest_segment: float) -> int:
    """Large ones share more work, but short data have no other way to keep workers busy."""
    return math.ceil(templates / (8192 if longest_segment >= 8192 else 4096))


def chirp_time(binaries: Binaries, frequency: Floats | float) -> Floats:
    """Seconds from `frequency` (hertz) to merger, at leading order."""
    chirp_mass = binaries.chirp_mass * lal.MTSUN_SI
    seconds: Floats = 5 / 256 * chirp_mass ** (-5 / 3) * (np.pi * frequency) ** (-8 / 3)
    return seconds


def gaussian_triggers(threshold: Floats | float) -> Floats:
    """About how many a typical template gives in a second of Gaussian noise."""
    return np.asarray(_CROSSINGS_PER_SECOND * threshold * np.exp(-np.square(threshold) / 2))


def affordable_threshold(templates: int, seconds: float) -> float:
    """The lowest SNR threshold at which Gaussian noise gives a manageable number of triggers."""
    rates = gaussian_triggers(_THRESHOLDS)
    affordable = _THRESHOLDS[rates * templates * seconds <= _TRIGGERS_WANTED]
    return float(affordable.min(initial=_THRESHOLDS[-1]))
