"""How the noise's level differs, from moment to moment, from the spectrum that whitened it.

Both measures take the power of the strain, filtered for an inspiral, in `PIECES` pieces a second.
It is 1 on average, and 0 where there are no data. Times count from the first piece's start.
"""

import numpy as np

from gwdask.arrays import Floats

PIECES = 4
BAND = (20, 480)
"""Hertz."""
_SECONDS = 8
# Less power than this is a gate or a gap, and more is a glitch.
_USUAL_POWER = (0.3, 2.5)
# The drift is drawn towards 1, as if by so many more pieces.
_PRIOR_PIECES = 8


def psd_variation(powers: Floats, times: Floats) -> Floats:
    """PyCBC's: the mean power of the last 8 s, without its outliers."""
    beside = (powers[:-2] + powers[2:]) / 2
    smoothed = powers.copy()
    smoothed[1:-1] = np.where(powers[1:-1] > 2 * beside, beside, powers[1:-1])
    sums = np.append(0, np.cumsum(smoothed, dtype=float))[::PIECES]
    means = (sums[_SECONDS:] - sums[:-_SECONDS]) / (_SECONDS * PIECES)
    return np.asarray(np.interp(times, np.arange(_SECONDS, len(sums)), means))


def drift(powers: Floats, times: Floats) -> Floats:
    """The variance of the SNR, from 8 s on each side, which neither glitches nor gates move."""
    usual = powers > _USUAL_POWER[0]
    values = np.stack([np.minimum(powers, _USUAL_POWER[1]) * usual, usual])
    sums = np.pad(np.cumsum(values, axis=1, dtype=float), ((0, 0), (1, 0)))
    first, last = (
        np.clip((times + side) * PIECES, 0, len(powers)).astype(int)
        for side in (-_SECONDS, _SECONDS)
    )
    power, count = sums[:, last] - sums[:, first] + _PRIOR_PIECES
    return np.asarray(power / count)
