"""The share of the signals that a statistic finds at each false-alarm rate, with resampling."""

from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Floats, Integers


def at_or_above(
    levels: Floats, ranks: Floats, blocks: Integers, count: int, weights: Floats | None = None
) -> Floats:
    """How many `ranks` of each of `count` blocks reach each rising level: (blocks, levels)."""
    cells = blocks * (len(levels) + 1) + np.searchsorted(levels, ranks, "right")
    within = np.bincount(cells, weights, count * (len(levels) + 1)).reshape(count, -1)
    return np.cumsum(within[:, :0:-1], axis=1, dtype=float)[:, ::-1]


@dataclass(frozen=True)
class NoiseCurve:
    """A statistic's background."""

    levels: Floats
    counts: Floats
    """See `at_or_above`."""
    years: Floats
    """The live time in which each level was counted."""

    def rates(self, draws: Integers) -> Floats:
        """False alarms a year, shaped (resamplings, levels). None rises with the level."""
        rates = (1 + draws @ self.counts) / self.years
        return np.asarray(np.maximum.accumulate(rates[:, ::-1], axis=1)[:, ::-1])

    def efficiencies(
        self, ranks: Floats, blocks: Integers, weights: Floats, draws: Integers, fars: Floats
    ) -> Floats:
        """The share of the signals' weight that is found at `fars`: (resamplings, fars)."""
        found = draws @ at_or_above(self.levels, ranks, blocks, draws.shape[1], weights)
        total = draws @ np.bincount(blocks, weights, draws.shape[1])
        first = np.sum(self.rates(draws)[:, :, None] > fars, axis=1)
        found = np.take_along_axis(np.pad(found, ((0, 0), (0, 1))), first, axis=1)
        return np.asarray(found / np.where(total > 0, total, 1)[:, None])
