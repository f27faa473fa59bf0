"""The Q-scan: the plane that holds the loudest tile near a time, finely sampled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Booleans, Floats
from gwdask.qtransform.energies import TICKS, tile_energies
from gwdask.qtransform.tiling import Row
from gwdask.qtransform.triggers import tile_snr

_FREQUENCIES, _TIMES = 300, 600
# Tiles are this much closer in time than the lattice needs, so that straight lines can join them.
_FINER = 4


class Tile(NamedTuple):
    """One tile. Its time is in seconds from the time that is scanned."""

    time: float
    frequency: float
    """Hertz."""
    q: float
    snr: float

    def __str__(self) -> str:
        return f"SNR {self.snr:.1f} at {self.time:+z.3f} s, {self.frequency:.0f} Hz, Q {self.q:.1f}"


class Image(NamedTuple):
    """Energies in units of their mean in noise, shaped (frequencies, times); NaN without data."""

    times: Floats
    """Seconds from the time that is scanned."""
    frequencies: Floats
    """Hertz, in equal ratios."""
    energy: Floats


class QScan(NamedTuple):
    """One detector's scan."""

    loudest: Tile
    """Within the shortest of the durations."""
    images: list[Image]
    """At the Q of the loudest tile, one for each duration."""


def q_scan(
    whitened: Floats,
    sample_rate: int,
    live: Booleans,
    rows: Sequence[Row],
    centre: float,
    durations: Sequence[float],
) -> QScan:
    """Scan `durations` (seconds) round the time `centre`, which is in seconds from tile 0.

    The first four arguments are those of `tile_energies`.
    """

    def normalised(wanted: Sequence[Row]) -> Iterator[tuple[Row, Floats]]:
        for found in tile_energies(whitened, sample_rate, live, wanted):
            tiles = len(live) * found.row.rate // TICKS
            yield found.row, found.in_time_order(tiles) / found.mean

    tiles = (_loudest(row, energy, centre, min(durations)) for row, energy in normalised(rows))
    loudest = max(tiles, key=lambda tile: tile.snr)

    plane = [row for row in rows if row.q == loudest.q]
    frequencies = np.geomspace(plane[0].f_start, plane[-1].f_end, _FREQUENCIES)
    cells = np.searchsorted([row.f_end for row in plane[:-1]], frequencies)
    fine = {
        plane[cell]._replace(frequency=frequency, rate=_FINER * plane[cell].rate): index
        for index, (cell, frequency) in enumerate(zip(cells, frequencies.tolist(), strict=True))
    }
    images = [
        Image(np.linspace(-0.5, 0.5, _TIMES) * seconds, frequencies, np.empty((len(fine), _TIMES)))
        for seconds in durations
    ]
    for row, energy in normalised(list(fine)):
        for image in images:
            image.energy[fine[row]] = _resampled(energy, (centre + image.times) * row.rate)
    return QScan(loudest, images)


def _loudest(row: Row, energy: Floats, centre: float, duration: float) -> Tile:
    """Of the tiles that reach into `duration` round `centre`."""
    ends = np.rint((centre + np.array([-0.5, 0.5]) * duration) * row.rate).astype(int)
    first, last = np.clip(ends, 0, len(energy) - 1).tolist()
    tile = first + int(np.argmax(energy[first : last + 1]))
    return Tile(tile / row.rate - centre, row.frequency, row.q, float(tile_snr(energy[tile])))


def _resampled(energy: Floats, positions: Floats) -> Floats:
    """The energy at evenly spaced `positions`, in tiles. No tile between them is passed over."""
    step = positions[1] - positions[0]
    first = int(np.clip(positions[0] - step, 0, len(energy) - 1))
    energy, positions = energy[first : int(positions[-1] + step) + 2], positions - first
    values = np.interp(positions, np.arange(len(energy)), energy, left=np.nan, right=np.nan)
    if step > 1:
        edges = np.ceil(np.append(positions, positions[-1] + step) - step / 2).astype(int)
        edges = np.clip(edges, 0, len(energy) - 1)
        values = np.maximum(values, np.maximum.reduceat(energy, edges)[:-1])
    resampled: Floats = values
    return resampled
