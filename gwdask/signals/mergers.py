"""One merger, from its parameters to the spectrum that a detector records.

A ringdown above Nyquist is simply left out: models of the time domain are made at a rate that
holds it, and then cut in frequency.
"""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import lal
import lalsimulation
import numpy as np
import scipy.fft

from gwdask.arrays import Columns, Complexes, Floats
from gwdask.signals import eccentric
from gwdask.signals.projection import detector_response
from gwdask.signals.waveform_files import Series, Simulation, read_waveform
from gwdask.signals.waveforms import Binaries, end_frequency

MOST_SAMPLES = 2**23
"""Of one signal."""
FULL_STRENGTH_OVER_F_LOW = 1.2
"""Models of the frequency domain fade in up to here. The others fade in below `f_low`."""
# Room on each side for the ringing of the tapers, for whitening, and for the heaviest ringdown.
_PADDING_SECONDS = 4
_ROLL_OFF_OVER_NYQUIST = 0.95
_HIGHER_MODES = ("IMRPhenomXHM", "IMRPhenomXPHM")
_INSPIRALS_IN_TIME = ("SpinTaylorT4", "SpinTaylorT5")
_IN_TIME = (*_INSPIRALS_IN_TIME, "SEOBNRv4", "SEOBNRv4_opt")
# At this rate only what an inspiral emits above 3 kHz is aliased into the detectors' band.
_INSPIRAL_RATE = 4096
# LALSimulation fades a time series in over a tenth of its length, which it bounds loosely.
_FADING_IN = 1.25


@dataclass(frozen=True)
class Merger:
    """A signal with nothing left to choose, in LALSimulation's conventions.

    It merges at the Earth's centre at `gps`. Masses are in solar masses in the detector frame, the
    distance is in Mpc, angles are in radians and frequencies in hertz.
    """

    gps: float
    mass1: float
    mass2: float
    spin1z: float
    spin2z: float
    distance: float
    ra: float
    dec: float
    inclination: float
    polarization: float
    phase: float
    approximant: str
    f_low: float
    spin1x: float = 0.0
    spin1y: float = 0.0
    spin2x: float = 0.0
    spin2y: float = 0.0
    f_ref: float = 0.0
    """Where the spins, the inclination and the phase hold; 0 stands for `f_low`."""
    waveform: str = ""
    """The path of a file that takes the place of the model."""
    eccentricity: float = 0.0
    """See `eccentric_simulation`."""

    @property
    def binary(self) -> Binaries:
        """Its masses and aligned spins."""
        return Binaries(*np.array([[self.mass1], [self.mass2], [self.spin1z], [self.spin2z]]))

    @property
    def is_made_in_frequency(self) -> bool:
        """Then its `polarizations` can be had for fewer seconds than it lasts."""
        return not (self.eccentricity or self.waveform or self.approximant in _IN_TIME)

    @property
    def inspiral_seconds(self) -> float:
        """An upper bound on the time from its start to merger."""
        if self.eccentricity:
            return float(eccentric.LONGEST * (self.mass1 + self.mass2) * lal.MTSUN_SI)
        if self.waveform:
            return read_waveform(Path(self.waveform)).lead(self.mass1 + self.mass2)
        masses = self.mass1 * lal.MSUN_SI, self.mass2 * lal.MSUN_SI
        spins, f_start, longer = (self.spin1z, self.spin2z), self.f_low, 1.0
        if self.approximant in _HIGHER_MODES:
            # The mode with m = 4 passes f_low when the dominant one is at half of that.
            f_start /= 2
        elif self.approximant in _IN_TIME:
            # LALSimulation starts at nine total masses apart, or further.
            widest = 1 / (27 * math.pi * (self.mass1 + self.mass2) * lal.MTSUN_SI)
            f_start, longer = min(f_start, widest), _FADING_IN
        return longer * float(lalsimulation.SimInspiralChirpTimeBound(f_start, *masses, *spins))

    @property
    def span(self) -> tuple[int, int]:
        """The whole GPS seconds outside which it is zero."""
        start = math.floor(self.gps - self.inspiral_seconds) - _PADDING_SECONDS
        return start, math.ceil(self.gps) + _PADDING_SECONDS

    @property
    def seconds(self) -> int:
        """A length that holds `span`, and is quick to transform."""
        start, end = self.span
        return int(scipy.fft.next_fast_len(end - start, real=True))


def mergers_of(table: Columns) -> list[Merger]:
    """A merger for each row of a table that has a column for each field."""
    columns = [table[field.name].tolist() for field in fields(Merger)]
    return [Merger(*row) for row in zip(*columns, strict=True)]


def polarizations(merger: Merger, seconds: int, rate: int) -> Complexes:
    """Plus and cross, merging at time zero, in steps of 1 / `seconds` hertz from zero.

    They are in strain per hertz, and end at the Nyquist frequency of `rate` or below.
    """
    nyquist = rate / 2
    corners, levels = [_ROLL_OFF_OVER_NYQUIST * nyquist, nyquist], [1, 0]
    if merger.eccentricity:
        both = _scaled(eccentric.eccentric_simulation(merger.eccentricity), merger, seconds, rate)
    elif merger.waveform:
        both = _scaled(read_waveform(Path(merger.waveform)), merger, seconds, rate)
    elif merger.approximant in _IN_TIME:
        both = _made_in_time(merger, seconds, rate)
    else:
        both = _made_in_frequency(merger, seconds, nyquist)
        corners = [merger.f_low, FULL_STRENGTH_OVER_F_LOW * merger.f_low, *corners]
        levels = [0, 1, *levels]
    both *= np.sin(np.pi / 2 * np.interp(np.arange(both.shape[1]) / seconds, corners, levels)) ** 2
    return both


def projected(merger: Merger, both: Complexes, detector: str) -> tuple[Complexes, float]:
    """The spectrum in a detector, and the seconds by which it arrives after the Earth's centre."""
    response = detector_response(detector, merger.gps, merger.ra, merger.dec, merger.polarization)
    return response.plus * both[0] + response.cross * both[1], response.delay


def recorded_spectrum(merger: Merger, both: Complexes, detector: str, rate: int) -> Complexes:
    """The real transform of the strain in the `merger.seconds` from the start of `merger.span`.

    `both` are its polarisations for that length. Zeros at the top of the band are left off.
    """
    spectrum, delay = projected(merger, both, detector)
    arrival = merger.gps - merger.span[0] + delay
    spectrum *= np.exp(-2j * np.pi * arrival / merger.seconds * np.arange(len(spectrum)))
    return spectrum * rate


def _made_in_frequency(merger: Merger, seconds: int, nyquist: float) -> Complexes:
    highest_mode = 2 if merger.approximant in _HIGHER_MODES else 1
    f_end = float(end_frequency(merger.binary, merger.approximant)[0])
    if min(nyquist, f_end) <= merger.f_low:
        return np.zeros((2, 1), complex)
    f_end = min(nyquist, highest_mode * f_end)
    series = lalsimulation.SimInspiralChooseFDWaveform(
        *_source(merger), 1 / seconds, merger.f_low, f_end, *_model(merger)
    )
    return np.array([one.data.data[: int(f_end * seconds) + 1] for one in series])


def _made_in_time(merger: Merger, seconds: int, rate: int) -> Complexes:
    needed = 2 * end_frequency(merger.binary, merger.approximant)[0]
    if merger.approximant in _INSPIRALS_IN_TIME:
        needed = _INSPIRAL_RATE
    fine = _fine_rate(rate, needed)
    series = lalsimulation.SimInspiralTD(*_source(merger), 1 / fine, merger.f_low, *_model(merger))
    samples = np.array([one.data.data for one in series])
    return _transformed(samples, float(series[0].epoch), fine, seconds, rate)


def _scaled(waveform: Simulation | Series, merger: Merger, seconds: int, rate: int) -> Complexes:
    total_mass = merger.mass1 + merger.mass2
    fine = _fine_rate(rate, waveform.least_rate(total_mass))
    samples = waveform.sample(fine, total_mass, merger.inclination, merger.phase) / merger.distance
    return _transformed(samples, -waveform.lead(total_mass), fine, seconds, rate)


def _fine_rate(rate: int, needed: float) -> int:
    return max(rate, int(2 ** math.ceil(math.log2(needed))))


def _transformed(samples: Floats, start: float, fine: int, seconds: int, rate: int) -> Complexes:
    """Of `samples` at a `fine` rate, which `start` at so many seconds from the merger."""
    if samples.shape[1] > seconds * fine:
        raise RuntimeError("the waveform is longer than its bound")
    both: Complexes = scipy.fft.rfft(samples, seconds * fine)[:, : seconds * rate // 2 + 1]
    turns = start / seconds * np.arange(both.shape[1])
    return both * (np.exp(-2j * np.pi * turns) / fine)


def _source(merger: Merger) -> tuple[float, ...]:
    """The arguments with which LALSimulation's functions begin."""
    return (
        merger.mass1 * lal.MSUN_SI, merger.mass2 * lal.MSUN_SI,
        merger.spin1x, merger.spin1y, merger.spin1z, merger.spin2x, merger.spin2y, merger.spin2z,
        merger.distance * 1e6 * lal.PC_SI, merger.inclination, merger.phase, 0.0, 0.0, 0.0,
    )  # fmt: skip


def _model(merger: Merger) -> tuple[Any, ...]:
    """The arguments with which they end."""
    model = lalsimulation.GetApproximantFromString(merger.approximant)
    return merger.f_ref or merger.f_low, None, model
