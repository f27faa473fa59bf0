"""The burst search's first stage: all that each detector needs, whatever the lag."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, combinations, starmap
from typing import Any

import numpy as np
from distributed import Client
from igwn_segments import segment, segmentlist
from igwn_segments.utils import vote
from scipy.fft import next_fast_len

from gwdask.arrays import Columns, Floats, Integers
from gwdask.burst import excess
from gwdask.burst.basis import Basis, make_basis
from gwdask.burst.cleaning import BANDWIDTH, Cleaning, analyse, fit_cleaning
from gwdask.burst.configurations import (
    BLACK_PROBABILITY,
    CONFIGURATIONS,
    RATE,
    Configuration,
)  # fmt: skip
from gwdask.burst.reconstruction import Network
from gwdask.burst.search import make_network
from gwdask.burst.sky import longest_delay
from gwdask.burst.stretch import MARGIN, Seconds
from gwdask.config.burst import BurstSettings
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.strain.masks import true_runs

STAGE = "burst"
NOISY = "too noisy for the burst search"
_VERSION = 1
_PAPER_THRESHOLD = 4.6
_CHUNKS_IN_TASK = 8
# Time is dropped where, for so many seconds on end, this share of the pixels has this energy.
_NOISY_SECONDS, _NOISY_SHARE, _NOISY_ENERGY = 4, 0.2, 9
_SAMPLED_PIECES, _SAMPLED_SECONDS = 16, 32
# Keeps the square of an inverse ASD within single precision.
_TYPICAL_ASD = 1e-23
_BANDS = RATE // (2 * BANDWIDTH) + 1
_ROWS = ("strain", "excess", "weights", "levels", "median", "unit")
"""What is stored of a chunk with a row for each second."""


@dataclass(frozen=True)
class Maps:
    """A handle on the output of this stage."""

    stage: Stage
    whitened: WhitenedStrain
    settings: BurstSettings
    noisy: dict[str, list[tuple[int, int]]]
    """By detector, the GPS ranges that are dropped."""
    thresholds: tuple[float, ...] = ()
    """Those of the `network`, row after row."""

    @property
    def detectors(self) -> tuple[str, ...]:
        """Sorted."""
        return tuple(self.whitened.detectors)

    @property
    def configuration(self) -> Configuration:
        """The one that the settings name."""
        return CONFIGURATIONS[self.settings.configuration]

    @property
    def least_rho(self) -> float:
        """The threshold on events."""
        usual = (
            _PAPER_THRESHOLD if self.settings.recipe == "paper" else self.configuration.threshold
        )
        return self.settings.threshold or usual

    @property
    def basis(self) -> Basis:
        """The same as the `network`'s, which cannot be made before the maps are."""
        levels = self.configuration.levels
        return make_basis(RATE, levels, longest_delay(self.detectors))

    @property
    def network(self) -> Network:
        """What finds events in these maps."""
        reach = self.configuration.pattern_reach
        thresholds = np.reshape(self.thresholds, (-1, self.configuration.levels))
        return make_network(self.detectors, thresholds, self.least_rho, reach)

    def live_segments(self, detector: str) -> segmentlist:
        """The GPS times at which events count."""
        noisy = segmentlist(starmap(segment, self.noisy.get(detector, [])))
        return self.whitened.live_segments(detector) - noisy

    def dropped(self, detector: str) -> dict[str, float]:
        """The seconds that are not live, by reason."""
        noisy = abs(self.whitened.live_segments(detector)) - abs(self.live_segments(detector))
        return self.whitened.dropped(detector) | ({NOISY: noisy} if noisy else {})

    def noisy_time(self) -> Columns:
        """The columns of `DROPPED`."""
        names = [name for name, spans in self.noisy.items() for _ in spans]
        start, end = np.reshape(list(chain(*self.noisy.values())), (-1, 2)).T
        labels = {"detector": np.array(names, str), "reason": np.full(len(names), NOISY)}
        return labels | {"start": start, "end": end}

    def read(self, detector: str, gps: Integers) -> Seconds:
        """The data of any whole GPS seconds. One that is nowhere live has none."""
        rows = self._rows(detector, gps, Seconds._fields)
        return Seconds(**rows)

    def read_with(self, detector: str, start: int, signal: Floats) -> Seconds:
        """The data from GPS `start`, as they would be had a whitened `signal` been in them.

        That is shaped (seconds, its rate), and the `MARGIN` at each end comes out wrong.
        """
        middle = start + len(signal) // 2
        rows = self._rows(detector, start + np.arange(len(signal)), _ROWS)
        chunks = self.whitened.chunks(detector, middle - 1, middle + 1)
        if chunks:
            taps = _load(self._path(detector, chunks[0][0]), self.stage.key)["taps"]
            live = rows["weights"].any(axis=1)
            for name in ("levels", "median", "unit"):
                rows[name][~live] = np.inf
            cleaned = Cleaning(taps, rows["levels"])(analyse(signal, RATE, self.settings.f_low))
            rows["strain"] += cleaned
            energies = self._energies(detector, rows["strain"])
            rows["excess"] = excess.standardise(energies, rows["median"], rows["unit"])
        return Seconds(*(rows[name] for name in Seconds._fields))

    def _rows(self, detector: str, gps: Integers, names: tuple[str, ...]) -> Columns:
        levels = self.configuration.levels
        shapes = {
            "strain": (RATE,),
            "excess": (levels, RATE),
            "median": (levels,),
            "unit": (levels,),
        }
        rows = {
            name: np.zeros(
                (len(gps), *shapes.get(name, (_BANDS,))), "u1" if name == "excess" else "f4"
            )
            for name in names
        }
        spans = np.array(self.live_segments(detector)).reshape(-1, 2)
        live = np.searchsorted(spans[:, 0], gps + 1) > np.searchsorted(spans[:, 1], gps, "right")
        starts = np.array([start for start, _ in self.whitened.chunks(detector)])
        owners = np.where(live, starts[np.searchsorted(starts, gps, "right") - 1], -1)
        for start in np.unique(owners[live]).tolist():
            stored, own = _load(self._path(detector, start), self.stage.key), owners == start
            for name in names:
                rows[name][own] = stored[name][gps[own] - start]
        return rows

    def _energies(self, detector: str, strain: Floats) -> Floats:
        band = self.settings.f_low, min(self.whitened.f_high(detector), RATE / 2)
        return excess.pattern_energies(self.basis, strain, self.configuration.pattern_reach, band)

    def _path(self, detector: str, chunk_start: int) -> Location:
        return self.stage.folder / f"{detector}-{chunk_start}.npz"

    def _prepare(self, detector: str, chunks: list[tuple[int, int]]) -> dict[str, Any]:
        noisy, shapes = [], []
        for start, end in chunks:
            count, first = next_fast_len(end - start + 2 * MARGIN, True), start - MARGIN
            own = slice(MARGIN, MARGIN + end - start)
            whitened = self.whitened.read(detector, first, first + count).reshape(count, -1)
            coefficients = analyse(whitened, RATE, self.settings.f_low)
            cleaning = fit_cleaning(coefficients, own)
            strain = cleaning(coefficients)
            energies = self._energies(detector, strain)[:, own]
            scale = excess.fit_scale(energies)
            table = {
                "strain": strain[own],
                "excess": excess.standardise(energies, scale.median, scale.unit),
                "weights": self._inverse_power(detector, start) / cleaning.levels[own] ** 2,
                "levels": cleaning.levels[own],
                "median": np.tile(scale.median, (end - start, 1)),
                "unit": np.tile(scale.unit, (end - start, 1)),
                "taps": cleaning.taps,
            }
            save_table(self._path(detector, start), table)
            loud = np.mean(table["excess"] > _NOISY_ENERGY**0.5 / excess.STEP, axis=(1, 2))
            noisy += (start + true_runs(loud > _NOISY_SHARE)).tolist()
            shapes.append(scale.shape.tolist())
        return {"noisy": noisy, "shapes": shapes}

    def _inverse_power(self, detector: str, chunk_start: int) -> Floats:
        response = self.whitened.response(detector, chunk_start, 1)[: RATE // 2] * _TYPICAL_ASD
        bands = (np.arange(len(response)) + BANDWIDTH // 2) // BANDWIDTH
        return np.bincount(bands, response**2, _BANDS).astype(np.float32)

    def _fit_thresholds(self, shapes: Floats) -> list[float]:
        """For each number of detectors, from those that share the most time."""
        live = {name: self.live_segments(name) for name in self.detectors}
        thresholds: list[float] = []
        for count in range(2, len(live) + 1):
            spans = {own: vote(map(live.get, own), count) for own in combinations(live, count)}
            names = max(spans, key=lambda own: abs(spans[own]))
            if abs(spans[names]):
                fitted = self._fit_in(names, spans[names], shapes)
            else:
                # Lags may still bring so many together.
                fitted = thresholds[-len(shapes) :] or [np.inf] * len(shapes)
            thresholds += fitted
        return thresholds

    def _fit_in(self, names: tuple[str, ...], shared: segmentlist, shapes: Floats) -> list[float]:
        """From pieces that are spread evenly over the `shared` time."""
        gps = np.concatenate([np.arange(int(start), end, dtype=int) for start, end in shared])
        firsts = np.linspace(0, len(gps), _SAMPLED_PIECES, endpoint=False).astype(int)
        gps = gps[
            np.unique(np.minimum(firsts[:, None] + np.arange(_SAMPLED_SECONDS), len(gps) - 1))
        ]
        maps = np.stack([self._rows(name, gps, ("excess",))["excess"] for name in names])
        return list(excess.network_thresholds(maps, shapes, BLACK_PROBABILITY))


@lru_cache(maxsize=8)
def _load(path: Location, key: str) -> Columns:
    return load_table(path)


def make_maps(
    client: Client, whitened: WhitenedStrain, settings: BurstSettings, folder: Location
) -> Maps:
    """Clean the strain of two or more detectors, and map its excess power."""
    inputs = whitened.stage.key, whitened.detectors, settings.configuration, settings.f_low
    maps = Maps(Stage(STAGE, folder, content_key(_VERSION, *inputs)), whitened, settings, {})
    parts = {}
    for name in whitened.detectors:
        chunks = whitened.chunks(name)
        for first in range(0, len(chunks), _CHUNKS_IN_TASK):
            some = chunks[first : first + _CHUNKS_IN_TASK]
            parts[f"{name}-{first}"] = Covering(
                partial(maps._prepare, name, some), [name], some[0][0], some[-1][1]
            )
    results, noisy = replace(maps.stage, name="burst maps").run(client, parts), {}
    for name in whitened.detectors:
        runs = (run for part in results if part.startswith(name) for run in results[part]["noisy"])
        joined = segmentlist(starmap(segment, runs)).coalesce()
        noisy[name] = [(start, end) for start, end in joined if end - start >= _NOISY_SECONDS]
    maps = replace(maps, noisy=noisy)
    shapes = np.median([row for result in results.values() for row in result["shapes"]], axis=0)
    name = f"thresholds-{content_key([list(maps.live_segments(name)) for name in noisy])}"
    fitted = maps.stage.run(client, {name: partial(maps._fit_thresholds, shapes)})
    return replace(maps, thresholds=tuple(fitted[name]))
