"""The band that a group of templates occupies, and the blocks of time it is filtered in."""

import math
from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.filter.subbands import Subbands, subbands

OVERLAP = 1
"""Seconds filtered beyond each end of a chunk, so that its triggers are clustered with those."""
# Room below the first frequency, in hertz, in which residuals fade out smoothly.
_FADE = 4
_LOWEST_RATE = 64
_SHORTEST_BLOCK = 4
_FEWEST_POINTS = 1024
LOW_RATE = _FEWEST_POINTS // _SHORTEST_BLOCK
"""The usual width of the low band, in hertz, which holds some 95 % of an inspiral's power."""
_FEWEST_WINDOW_POINTS = 8192


@dataclass(frozen=True, order=True)
class Band:
    """Frequencies from `bottom` to `bottom + rate`, as in `rate` complex samples a second."""

    f_start: float
    """Where the templates begin, in hertz."""
    rate: int
    low_rate: int
    """The width of the low band, which is de-chirped and screened. Above it templates are short."""

    @property
    def bottom(self) -> int:
        """The frequency that is shifted to zero, in hertz."""
        return _bottom(self.f_start)

    @property
    def block(self) -> int:
        """The seconds in one transform. Narrow bands respond slowly, and get longer blocks."""
        return max(_SHORTEST_BLOCK, _FEWEST_POINTS // self.rate)

    @property
    def stride(self) -> int:
        """The seconds that a block yields: an eighth at each end wraps round."""
        return self.block * 3 // 4

    @property
    def reach(self) -> float:
        """How far a template may stray from its group's chirp, in seconds."""
        return 0.7 * self.block / 8

    @property
    def window(self) -> int:
        """The seconds round a block from which its triggers are measured exactly.

        Narrow bands get more, as the bins of their chi-squared need a finer grid.
        """
        return max(4 * self.block, _FEWEST_WINDOW_POINTS // self.rate)

    def subbands(self) -> tuple[Subbands, Subbands]:
        """A block's: of the low band, and of the whole."""
        return subbands(0, self.low_rate * self.block), subbands(0, self.rate * self.block)

    def count_blocks(self, chunk_seconds: int) -> int:
        """The blocks that cover a chunk and its overlap."""
        return math.ceil((chunk_seconds + 2 * OVERLAP) / self.stride)


def band_rates(f_start: float, f_stop: Floats) -> Integers:
    """The lowest rates, powers of two, whose bands hold `f_start` to each `f_stop` (hertz)."""
    width = np.maximum(f_stop + 1 - _bottom(f_start), _LOWEST_RATE)
    rates: Integers = 2 ** np.ceil(np.log2(width)).astype(int)
    return rates


def _bottom(f_start: float) -> int:
    return math.floor(f_start) - _FADE
