"""Each detector's map of excess power, which no lag changes, and the network's threshold on it."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import gammainccinv

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst import wdm
from gwdask.burst.basis import DELAYS_IN_SAMPLE, Basis, with_fewer_delays
from gwdask.kernels.compiled import kernel, leaf
from gwdask.kernels.lanes import LANES, larger, load, multiply, root, spread, store

STEP = 1 / 8
"""A map holds the root of the standardised energy, in whole steps of this size, in a byte."""
_DELAYS_IN_SECOND = 1024
# Pixels of a band that are worked on at once, which stay in cache.
_BLOCK = 12 * LANES
# Below this energy a pixel is in a gate or a gap.
_EMPTY = 0.01
# With the median, the quantile that leaves 31.73 % of the upper half above it.
_ONE_SIGMA = 1 - 0.3173 / 2
_CLIPPED_SUM = 200.0
# Seconds. The threshold is the median of such pieces', which no glitch or signal can raise.
_PIECE = 4


class Scale(NamedTuple):
    """How the noise's energies are distributed, by level."""

    median: Floats
    unit: Floats
    """The excess that is standardised to 1."""
    shape: Floats
    """Of the Gamma distribution that fits."""


def pattern_energies(basis: Basis, strain: Floats, reach: int, band: tuple[float, float]) -> Floats:
    """The most energy that any delay gives each pixel's pattern, shaped (levels, seconds, rate).

    A pattern is the rising diagonal, to `reach` pixels each way. `strain` is shaped (seconds,
    rate). Within a second, pixels go by n and then by m. Outside the `band` (hertz) they are 0.
    """
    spectrum = fft.rfft(strain.ravel())
    energies = np.empty((len(basis.bands), *strain.shape), np.float32)
    coarse = with_fewer_delays(basis, DELAYS_IN_SAMPLE * basis.rate // _DELAYS_IN_SECOND)
    turns = (coarse.cosines + 1j * coarse.sines)[:, : 2 * coarse.middle + 1] ** 2
    for level, bands in enumerate(basis.bands.tolist()):
        low, high = (int(2 * bands * edge / basis.rate + 0.1) for edge in band)
        rows = wdm.basebands(spectrum, bands)[low : min(high + 1, bands)]
        loudest = np.zeros((bands, -(-rows.shape[1] // _BLOCK) * _BLOCK), np.float32)
        own_turns = np.ascontiguousarray(turns[:: len(turns) // bands][low:])
        _loudest_patterns(rows, coarse.filters[level], own_turns, reach, loudest[low:])
        loudest[0] = 0
        energies[level] = loudest[:, : rows.shape[1]].T.reshape(strain.shape)
    return energies


@kernel
def _loudest_patterns(
    rows: Complexes, filters: Floats, turns: Complexes, reach: int, loudest: Floats
) -> None:
    bands, count = rows.shape
    before, width, length = len(filters) // 2 + reach, 2 * reach + 1, _BLOCK + LANES
    parts = np.empty((2, length + len(filters)), np.float32)
    # Of each delay and each of the last bands: the energy, and the two parts of the square.
    recent = np.zeros((turns.shape[1], width, 3, length), np.float32)
    for start in range(0, count, _BLOCK):
        for band in range(bands):
            for place in range(parts.shape[1]):
                n = start + place - before
                value = rows[band, n] if 0 <= n < count else np.complex64(0)
                parts[0, place], parts[1, place] = value.real, value.imag
            for delay in range(turns.shape[1]):
                turn, at = turns[band, delay], (delay * width + band % width) * 3 * length
                for lane in range(0, length, LANES):
                    real = imag = spread(0.0)
                    for tap in range(len(filters)):
                        real += load(parts, lane + tap) * filters[tap, delay]
                        imag += load(parts, parts.shape[1] + lane + tap) * filters[tap, delay]
                    square = multiply(
                        real * real - imag * imag, 2.0 * real * imag, turn.real, turn.imag
                    )
                    store(recent, at + lane, real * real + imag * imag)
                    store(recent, at + length + lane, square[0])
                    store(recent, at + 2 * length + lane, square[1])
            if band >= width - 1:
                _sum_patterns(recent, (band + 1) % width, loudest[band - reach, start:])


@leaf
def _sum_patterns(recent: Floats, oldest: int, loudest: Floats) -> None:
    """A pattern's energy is a quarter of the squared sum of the roots of two eigenvalues.

    Those are of the matrix of its quadratures' products. A lone pixel keeps its plain energy.
    """
    delays, width, _, length = recent.shape
    for lane in range(0, _BLOCK, LANES):
        most = spread(0.0)
        for delay in range(delays):
            energy = first = second = spread(0.0)
            for along in range(width):
                slot = oldest + along - width * (oldest + along >= width)
                at = (delay * width + slot) * 3 * length + lane + along
                energy, first = energy + load(recent, at), first + load(recent, at + length)
                second += load(recent, at + 2 * length)
            across = larger(energy * energy - first * first - second * second, 0)
            most = larger(most, energy + root(across))
        store(loudest, lane, most * (0.25 if width > 1 else 0.5))


def fit_scale(energies: Floats) -> Scale:
    """The scale of the noise in what `pattern_energies` gave."""
    scale = Scale(*np.ones((3, len(energies)), np.float32))
    for level, own in enumerate(energies):
        filled = np.sort(own[own > _EMPTY])
        if not len(filled):
            continue
        median, upper = (filled[int(share * len(filled))] for share in (0.5, _ONE_SIGMA))
        shape = _gamma_shape(filled[: np.searchsorted(filled, 20 * median)])
        scale.median[level], scale.unit[level] = median, _excess(upper / median) + 1e-6
        scale.shape[level] = shape * (3 * shape - 0.8) / (3 * shape + 0.2)
    return scale


def standardise(energies: Floats, median: Floats, unit: Floats) -> Integers:
    """The map, shaped (seconds, levels, rate). The scale may be given for each of those seconds."""
    ratio = np.maximum(energies.swapaxes(0, 1) / median[..., None], 1)
    steps = np.sqrt(np.maximum(_excess(ratio), 0) / (unit[..., None] * STEP**2))
    return np.ascontiguousarray(np.clip(steps + 0.5, ratio > 1, 255), np.uint8)


def network_thresholds(maps: Integers, shapes: Floats, probability: float) -> Floats:
    """By level, the least summed energy that may be selected: half that of a lone black pixel.

    `maps` are (detectors, seconds, levels, rate), and `shapes` are the mean of their scales'.
    Noise makes a pixel black with about the given `probability`.
    """
    thresholds = np.full(len(shapes), np.inf)
    for level, shape in enumerate(shapes):
        # The first step stands for all that is above zero, and this is its geometric mean.
        steps = np.where(maps[:, :, level] == 1, 1.5 / np.e, maps[:, :, level])
        totals = np.sum((steps * STEP) ** 2, axis=0)
        pieces = np.array_split(np.minimum(totals, _CLIPPED_SUM), -(-len(totals) // _PIECE))
        filled = [piece[piece > 0] for piece in pieces if piece.any()]
        if filled:
            means, own = np.array([(piece.mean(), _gamma_shape(piece)) for piece in filled]).T
            black = means * gammainccinv(own, probability * own / shape) / own
            thresholds[level] = np.median(black) / 2
    return thresholds


def _excess(ratio: Floats) -> Floats:
    return ratio - 1 - np.log(ratio)


def _gamma_shape(values: Floats) -> float:
    spread = max(np.log(values.mean(dtype=float)) - np.log(values).mean(dtype=float), 1e-6)
    return float((3 - spread + np.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread))
