"""A closer look at one templated candidate, in the run's whitened strain."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from gwdask.arrays import Floats
from gwdask.inspiral.snr_series import (
    SERIES_RATE,
    Complex,
    SnrSeries,
    snr_series,
    whitened_template,
)
from gwdask.inspiral.templates import chirp_time
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.report.plots import Trace
from gwdask.signals.merger_time import peak_times
from gwdask.signals.waveforms import Binaries

# Seconds read on each side of a template, which keeps filters from wrapping round.
_MARGIN = 4
# Seconds from the first detector's trigger within which the others' lie.
_EARLIEST, _LATEST = -0.001, 0.04
# Seconds before and after the merger that are drawn, for all but the heaviest binaries.
_SHOWN = (-0.3, 0.1)
# The share of the template's power that lies below the band-pass's corner.
_IN_BAND = 0.97


class Match(NamedTuple):
    """The template in one detector."""

    detector: str
    series: SnrSeries
    peak: int | None
    """The sample of its trigger, if it has one."""
    strain: Floats
    template: Complex


@dataclass(frozen=True)
class Followup:
    """A row of `CANDIDATES`, and the strain that it came from."""

    whitened: WhitenedStrain
    candidate: Mapping[str, Any]
    approximant: str

    @property
    def binary(self) -> Binaries:
        """The template's."""
        names = "mass1", "mass2", "spin1z", "spin2z"
        return Binaries(*(np.array([self.candidate[name]], float) for name in names))

    @property
    def description(self) -> list[Any]:
        """All that a result depends on, besides the strain."""
        names = "gps", "detectors", "mass1", "mass2", "spin1z", "spin2z", "f_start"
        return [
            self.approximant,
            self.whitened.cuts,
            *(str(self.candidate[name]) for name in names),
        ]

    @property
    def trigger_time(self) -> float:
        """In the detector that it reached first, as the waveform model counts it."""
        return float(self.candidate["gps"] - peak_times(self.binary, self.approximant)[0])

    def matches(self) -> Iterator[Match]:
        """Of each detector that is live at the time."""
        whitened, gps, f_start = self.whitened, self.trigger_time, self.candidate["f_start"]
        lead = math.ceil(1.2 * chirp_time(self.binary, f_start)[0]) + _MARGIN
        start, duration = int(gps) - lead, scipy.fft.next_fast_len(lead + _MARGIN, True)
        for name in whitened.detectors:
            has_trigger = name in self.candidate["detectors"]
            chunks = whitened.chunks(name, gps, gps + _LATEST)
            if chunks and (has_trigger or gps in whitened.live_segments(name)):
                response = whitened.response(name, chunks[0][0], duration)
                template = whitened_template(
                    self.binary, self.approximant, f_start, response, duration
                )
                strain = whitened.read(name, start, start + duration)
                series = snr_series(strain, template, start, duration)
                peak = series.loudest(gps + _EARLIEST, gps + _LATEST) if has_trigger else None
                yield Match(name, series, peak, strain, template)

    def trace(self, match: Match) -> Trace:
        """The strain in the band of the template, and the template as it was matched."""
        rate, count = self.whitened.sample_rate, len(match.strain)
        frequencies, power = (
            scipy.fft.rfftfreq(count, 1 / rate),
            np.cumsum(abs(match.template) ** 2),
        )
        corner = frequencies[np.searchsorted(power, _IN_BAND * power[-1])] or frequencies[-1]
        gain = 1 / (1 + (frequencies / corner) ** 8)
        gain /= np.sqrt(np.mean(gain**2))
        time = np.arange(count) / rate - (self.candidate["gps"] - match.series.start)
        first, last = np.multiply(_SHOWN, max(100 / corner, 1))
        shown, model = (time > first) & (time < last), None
        if match.peak is not None:
            delay = np.exp(-2j * np.pi * frequencies * match.peak / SERIES_RATE)
            scale = match.series.values[match.peak] / match.series.sigma * math.sqrt(2 * rate)
            model = scipy.fft.irfft(gain * match.template * delay * scale)[shown]
        strain = scipy.fft.irfft(gain * scipy.fft.rfft(match.strain))
        return Trace(match.detector, time[shown], strain[shown], model)
