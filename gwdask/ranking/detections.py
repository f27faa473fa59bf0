"""How many signals a statistic finds at each false-positive rate.

These are equations 5 to 8 of Kapadia, Dent and Dal Canton (2017), with ties against the signal.
"""

from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.ranking.resampling import MOST_BLOCKS, block_draws

SUPPORTING_EVENTS = 5
_EVENT_SEPARATION = 10.0


@dataclass(frozen=True)
class Trial:
    """The triggers on which statistics are compared."""

    gps: Floats
    injected: Booleans
    weights: Floats
    """What each signal adds to the number of detections."""
    blocks: Integers
    """The block of time of each trigger, from 0."""
    draws: Integers
    """See `block_draws`."""

    @classmethod
    def of(cls, gps: Floats, injected: Booleans, snr: Floats, block: float) -> Trial:
        """Prepare to resample blocks of at least `block` seconds, alike for every statistic."""
        block = max(block, float(np.ptp(gps)) / MOST_BLOCKS)
        _, blocks = np.unique(gps // block, return_inverse=True)
        return cls(gps, injected, (8 / snr) ** 2, blocks, block_draws(blocks.max() + 1))

    @property
    def noise_count(self) -> int:
        """The number of noise triggers."""
        return int(np.sum(~self.injected))

    def detections(self, scores: Floats, alphas: Floats) -> Floats:
        """N_d at the false-positive rates `alphas`, shaped (resamplings, alphas)."""
        signals, noise = np.flatnonzero(self.injected), ~self.injected
        signals = signals[np.argsort(-scores[signals], kind="stable")]
        # A noise trigger counts against the first signal that does not exceed it, and all after.
        first_beaten = np.searchsorted(-scores[signals], -scores[noise])
        tally = np.zeros((self.draws.shape[1], len(signals) + 1))
        np.add.at(tally, (self.blocks[noise], first_beaten), 1)
        ahead = np.cumsum(self.draws @ tally, axis=1)
        found = np.cumsum(self.draws[:, self.blocks[signals]] * self.weights[signals], axis=1)
        return np.array(
            [
                np.append(0, sums)[np.searchsorted(counts[:-1], _allowed(alphas, counts[-1]))]
                for counts, sums in zip(ahead, found, strict=True)
            ]
        )

    def rates(self, scores: Floats) -> Floats:
        """For each signal, the share of the noise triggers that score as high."""
        noise = np.sort(scores[~self.injected])
        rates: Floats = 1 - np.searchsorted(noise, scores[self.injected]) / len(noise)
        return rates

    def supported_rate(self, scores: Floats) -> float:
        """The lowest false-positive rate that takes in five noise events over 10 s apart, or 1."""
        noise, gps = scores[~self.injected], self.gps[~self.injected]
        left = noise.astype(float)
        for _ in range(SUPPORTING_EVENTS):
            level, at = left.max(), gps[left.argmax()]
            left[abs(gps - at) <= _EVENT_SEPARATION] = -np.inf
        return float(np.mean(noise >= level))


def _allowed(alphas: Floats, noise_count: float) -> Floats:
    """Just above the number of noise triggers at each rate, which rounding must not lower."""
    return alphas * noise_count + 1e-6
