"""The burst search's unit of work: a block of time, in a range of lags."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.burst.reconstruction import Reconstruction
from gwdask.burst.search import Depth, find_events
from gwdask.burst.statistics import describe
from gwdask.burst.stretch import MARGIN, Seconds, make_stretch
from gwdask.burst.vetoes import first_vetoes
from gwdask.burst.waveforms import signal_pixels, waveforms
from gwdask.config.section import DETECTORS
from gwdask.io.files import save_table
from gwdask.io.paths import Location
from gwdask.pipeline.burst.maps import Maps
from gwdask.pipeline.storage.table import Table
from gwdask.pipeline.storage.tables import BURST_EVENTS, BURST_PIXELS, BURST_WAVEFORMS
from gwdask.significance.slides import SECOND, Ring, microseconds

# Seconds. An event of the block may have its only seed so far outside it.
_OVERLAP = 2


def event_table(maps: Maps, events: list[Reconstruction]) -> Columns:
    """What `describe` gives, and each event's `veto`."""
    table = describe(maps.basis, events, len(maps.detectors))
    return table | {"veto": first_vetoes(maps.configuration.cuts, table)}


def by_detector(maps: Maps, gps: Floats, snr: Floats) -> Columns:
    """The columns `gps_H1`, `snr_H1` and so on, and the `gps` of the first that saw each."""
    columns = {
        f"{kind}_{name}": np.full(len(gps), np.nan) for kind in ("gps", "snr") for name in DETECTORS
    }
    gps, snr = np.where(snr > 0, gps, np.nan), np.where(snr > 0, snr, np.nan)
    for number, name in enumerate(maps.detectors):
        columns |= {f"gps_{name}": gps[:, number], f"snr_{name}": snr[:, number]}
    return columns | {"gps": gps[np.arange(len(gps)), np.isfinite(gps).argmax(axis=1)]}


def detector_columns(events: Columns, kind: str) -> Floats:
    """The `gps` or the `snr` of `by_detector`, shaped (detectors, events)."""
    return np.array([events[f"{kind}_{name}"] for name in DETECTORS])


def loudest_detector(events: Columns) -> tuple[Integers, Floats]:
    """Its number, and the GPS time in it: where an event's glitch lies, if it has one."""
    numbers = np.nan_to_num(detector_columns(events, "snr")).argmax(axis=0)
    return numbers, detector_columns(events, "gps")[numbers, np.arange(len(numbers))]


def details_path(events: Location, table: Table) -> Location:
    """Where a tile of zero lag keeps its rows of a `table`, beside those of its `events`."""
    return events.with_name(f"_{Path(table.path).stem}-{events.stem}.npz")


@dataclass(frozen=True)
class Tile:
    """It owns the events whose centre lies in its seconds."""

    maps: Maps
    ring: Ring
    fold: int
    seconds: range
    """Of the ring, in the first detector."""
    lags: range
    depth: Depth

    def store(self, path: Location, simulated: bool) -> None:
        """Write its events; and of zero lag, their pixels and waveforms."""
        table, events, data = self.search()
        if self.lags == range(1):
            self._store_details(path, events, table, data)
        BURST_EVENTS.write(path, table, simulated)

    def search(self) -> tuple[Columns, list[Reconstruction], list[Seconds]]:
        """Its events as a table and as they were found, and each detector's data."""
        maps, ring, lags = self.maps, self.ring, self.lags
        origin, count = self.seconds.start - _OVERLAP - MARGIN, len(self.seconds) + 2 * _OVERLAP
        data = [
            maps.read(name, self._gps(origin + k * lags.start, count + 2 * MARGIN + k * len(lags)))
            for k, name in enumerate(maps.detectors)
        ]
        stretch, searched = make_stretch(maps.basis, data), range(MARGIN, MARGIN + count)
        found = find_events(stretch, maps.network, searched, len(lags), self.depth)
        table = event_table(maps, found)
        times, lag = origin + table["time"], lags.start + table["lag"]
        shifts = lag[:, None] * np.arange(len(data)) * SECOND
        turned = (microseconds(times[:, :1]) + shifts) % ring.length
        table |= by_detector(maps, ring.gps(turned) / SECOND + times - times[:, :1], table["snr"])
        table |= {"fold": np.full(len(lag), self.fold), "lag": lag, "position": times[:, 0]}
        own = (times[:, 0] >= self.seconds.start) & (times[:, 0] < self.seconds.stop)
        own &= np.sum(ring.is_live(turned) & (table["snr"] > 0), axis=1) >= 2
        return select_rows(table, own), [found[row] for row in np.flatnonzero(own)], data

    def _store_details(
        self, path: Location, events: list[Reconstruction], table: Columns, data: list[Seconds]
    ) -> None:
        pixels, samples = [BURST_PIXELS.empty()], [BURST_WAVEFORMS.empty()]
        for row, event in enumerate(events):
            seen = table["snr"][row] > 0
            gps, centre = table["gps"][row], table["time"][row, seen.argmax()]
            own = signal_pixels(self.maps.basis, event)
            pixels.append(_of_event(own, gps, table["time"][row, 0]))
            own = waveforms(self.maps.basis, event, [seconds.strain for seconds in data])
            own = select_rows(own, seen[own["detector"]])
            own["detector"] = np.array(self.maps.detectors)[own["detector"]]
            samples.append(_of_event(own, gps, centre))
        save_table(details_path(path, BURST_PIXELS), concatenate_rows(pixels))
        save_table(details_path(path, BURST_WAVEFORMS), concatenate_rows(samples))

    def _gps(self, first: int, count: int) -> Integers:
        return self.ring.gps(np.arange(first, first + count) * SECOND % self.ring.length) // SECOND


def _of_event(rows: Columns, gps: float, centre: float) -> Columns:
    return rows | {"gps": np.full(len(rows["time"]), gps), "time": rows["time"] - centre}
