"""The Q-scan of one time. It reads and whitens only the strain round it, and needs no cluster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwdask.arrays import Floats
from gwdask.conditioning.stretch import condition_stretch, corrupt_seconds, shortest_seconds
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.io.files import replacing
from gwdask.io.paths import Location
from gwdask.qtransform.energies import REACH, TICKS
from gwdask.qtransform.scan import QScan, q_scan
from gwdask.qtransform.tiling import place_rows
from gwdask.report.scan import scan_figure
from gwdask.strain.discovery import take_inventory
from gwdask.strain.layout import merged_spans
from gwdask.strain.masks import STATE, State, true_runs
from gwdask.strain.sources import SourceIndex, merge_sources

DURATIONS = (0.5, 2.0, 8.0)
"""The seconds that the panels show, unless others are asked for."""

# Seconds on each side of what is shown, for the noise spectrum and the mean energies.
_MARGIN = 28
_SHORTEST, _LONGEST, _MOST_DURATIONS = 0.01, 128, 6
_FORMATS = (".png", ".pdf", ".svg")


@dataclass(frozen=True)
class Scan:
    """What `gwdask.scan` found."""

    gps: float
    figure: Path
    detectors: dict[str, QScan]
    """Each detector's loudest tile, and its images."""
    left_out: dict[str, str]
    """The detectors that could not be scanned, each with the reason."""

    def __str__(self) -> str:
        lines = [f"{name}: {scan.loudest}" for name, scan in self.detectors.items()]
        lines += [f"{name} {reason}." for name, reason in self.left_out.items()]
        return "\n".join([*lines, f"Figure: {self.figure}"])


class _NoStrainError(Exception):
    """Why one detector cannot be scanned at the time."""


def scan(
    paths: Sequence[Location], gps: float, durations: Sequence[float], config: Config, out: Path
) -> Scan:
    """Draw into the file `out` each of `durations` (seconds) round `gps`, in every detector."""
    if not 0 <= gps < 1e10:
        raise InputError(f"{gps} is not a GPS time.")
    if not 1 <= len(durations) <= _MOST_DURATIONS or not all(
        _SHORTEST <= seconds <= _LONGEST for seconds in durations
    ):
        raise InputError(
            f"Give 1 to {_MOST_DURATIONS} durations, each from {_SHORTEST} to {_LONGEST} s."
        )
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"The name of the figure, {out}, must end in {', '.join(_FORMATS)}.")
    if out.is_dir():
        raise InputError(f"{out} is a folder, and the figure needs a file.")

    inventory = take_inventory(paths, config.channels)
    scans, left_out = {}, {}
    for detector, index in inventory.by_detector().items():
        try:
            scans[detector] = _scan_detector(index, gps, durations, config)
        except _NoStrainError as reason:
            left_out[detector] = str(reason)
    if not scans:
        reasons = "; ".join(f"{detector} {reason}" for detector, reason in left_out.items())
        raise InputError(f"GPS {gps:.3f} cannot be scanned: {reasons}.")

    figure = scan_figure(scans, gps, any(store.simulated for store in inventory.stores))
    with replacing(out) as draft:
        figure.savefig(draft)
    return Scan(gps, out, scans, left_out)


def _scan_detector(
    index: SourceIndex, gps: float, durations: Sequence[float], config: Config
) -> QScan:
    conditioning, rate = config.conditioning, config.conditioning.sample_rate
    f_min, highest = config.qtransform.f_min, min(index.sample_rate, rate) / 4
    if f_min > highest:
        raise InputError(f"qtransform.f_min can be at most {highest:g} Hz for this strain.")
    start, strain = _valid_strain(index, gps, math.ceil(max(durations) / 2) + _MARGIN)
    end, edge = start + len(strain), corrupt_seconds(conditioning)
    if len(strain) < (shortest := shortest_seconds(conditioning)):
        raise _NoStrainError(f"has only {len(strain)} s of strain there, and needs {shortest} s")
    if not start + edge <= gps <= end - edge:
        nearest = start if gps < start + edge else end
        raise _NoStrainError(f"has an edge at {nearest}, and whitening loses {edge} s beside it")

    result = condition_stretch(strain.ravel(), index.sample_rate, conditioning, f_min)
    live = np.ones((len(strain) - 2 * edge) * TICKS, bool)
    for gate in result.gates:
        if gate.start <= gps - start - edge <= gate.end:
            raise _NoStrainError("is gated there (conditioning.gate_snr)")
        live[round(gate.start * TICKS) : round(gate.end * TICKS)] = False
    rows = place_rows(config.qtransform, result.band.top)
    whitened = np.pad(result.whitened, REACH * rate)
    return q_scan(whitened, rate, live, rows, gps - start - edge, durations)


def _valid_strain(index: SourceIndex, gps: float, seconds: int) -> tuple[int, Floats]:
    """The unbroken strain within `seconds` of `gps`: its first GPS second, and a row a second.

    Data-quality flags are ignored, since flagged time is what one often wants to look at.
    """
    start, end = int(gps) - seconds, int(gps) + seconds + 1
    block = merge_sources(index.near(start, end), index.sample_rate, start, end)
    for first, last in true_runs(block.masks[STATE] == State.VALID).tolist():
        if first <= seconds < last:
            return start + first, block.strain[first:last]
    if block.masks[STATE, seconds] != State.ABSENT:
        raise _NoStrainError("has missing or flat samples there")
    spans = merged_spans(source.span for source in index.sources)
    first, last = min(spans, key=lambda span: min(abs(span[0] - gps), abs(span[1] - gps)))
    raise _NoStrainError(f"has no strain there (the nearest is {first}-{last})")
