"""Frequency-domain waveforms of binaries with aligned spins, from LALSimulation.

Masses are in solar masses in the detector frame, and spins are dimensionless. A waveform is the
plus polarisation of a face-on binary at 1 Mpc, in strain per hertz, which merges at time zero.
"""

from dataclasses import dataclass

import lal
import lalsimulation
import numpy as np

from gwdask.arrays import Floats, Integers

# Small enough that the phase of an hour-long signal moves by much less than a turn.
_RELATIVE_STEP = 1e-7
# Where LALSimulation ends its inspiral-merger-ringdown models, in units of 1 / total mass.
_RINGDOWN_END = 0.2


@dataclass(frozen=True)
class Binaries:
    """Binaries with aligned spins: one entry of each array for each."""

    mass1: Floats
    mass2: Floats
    spin1z: Floats
    spin2z: Floats

    def __len__(self) -> int:
        return len(self.mass1)

    def __getitem__(self, rows: Integers | slice) -> Binaries:
        return Binaries(self.mass1[rows], self.mass2[rows], self.spin1z[rows], self.spin2z[rows])

    @property
    def chirp_mass(self) -> Floats:
        """Chirp masses, in solar masses."""
        return (self.mass1 * self.mass2) ** 0.6 / (self.mass1 + self.mass2) ** 0.2

    @property
    def effective_spin(self) -> Floats:
        """The mean of the spins, weighted by mass."""
        return (self.mass1 * self.spin1z + self.mass2 * self.spin2z) / (self.mass1 + self.mass2)


@dataclass(frozen=True)
class SampledWaveforms:
    """Waveforms `amplitude * exp(i phase)` on a coarse grid, with their slopes.

    Amplitude and phase are smooth where the waveform itself oscillates fast, so a cubic through
    a few hundred frequencies stands for a waveform of any length. Arrays other than `frequencies`
    and `f_end` are shaped (binaries, frequencies), and are zero where the model has ended.
    """

    frequencies: Floats
    """Hertz."""
    f_end: Floats
    """The frequency at which each waveform is cut off, in hertz."""
    amplitude: Floats
    """Strain per hertz."""
    amplitude_slope: Floats
    """Strain per hertz squared."""
    phase: Floats
    """Radians, unwrapped."""
    time: Floats
    """When the signal passes each frequency, in seconds from merger: -d(phase)/df / 2 pi."""


def end_frequency(binaries: Binaries, approximant: str) -> Floats:
    """Where waveforms end, in hertz: TaylorF2 at the last stable orbit, others after ringdown."""
    in_total_masses = 1 / (6**1.5 * np.pi) if approximant == "TaylorF2" else _RINGDOWN_END
    frequency: Floats = in_total_masses / ((binaries.mass1 + binaries.mass2) * lal.MTSUN_SI)
    return frequency


def sample_waveforms(binaries: Binaries, approximant: str, frequencies: Floats) -> SampledWaveforms:
    """Evaluate waveforms at rising `frequencies` (hertz), which should be at most 5 % apart.

    The phase is LALSimulation's default: referred to coalescence for TaylorF2, and otherwise to
    the first frequency. TaylorF2 is evaluated one frequency past its abrupt end, so that it can be
    interpolated up to there.
    """
    steps = frequencies * _RELATIVE_STEP
    pairs = np.column_stack([frequencies, frequencies + steps]).ravel()
    f_end = end_frequency(binaries, approximant)
    counts = np.searchsorted(frequencies, f_end)
    f_ref, distance = float(frequencies[0]), 1e6 * lal.PC_SI
    if approximant == "TaylorF2":
        counts = np.minimum(counts + 1, len(frequencies))
        f_ref = 0.0

    model = lalsimulation.GetApproximantFromString(approximant)
    sequences = {count: _lal_sequence(pairs[: 2 * count]) for count in set(counts.tolist()) - {0}}
    strain = np.zeros((len(binaries), len(pairs)), complex)
    parameters = zip(
        (binaries.mass1 * lal.MSUN_SI).tolist(),
        (binaries.mass2 * lal.MSUN_SI).tolist(),
        binaries.spin1z.tolist(),
        binaries.spin2z.tolist(),
        counts.tolist(),
        strict=True,
    )
    for row, (mass1, mass2, spin1z, spin2z, count) in enumerate(parameters):
        if count:
            plus, _ = lalsimulation.SimInspiralChooseFDWaveformSequence(
                0.0, mass1, mass2, 0.0, 0.0, spin1z, 0.0, 0.0, spin2z,
                f_ref, distance, 0.0, None, model, sequences[count],
            )  # fmt: skip
            strain[row, : 2 * count] = plus.data.data

    here, beside = strain[:, 0::2], strain[:, 1::2]
    amplitude = np.abs(here)
    time = -np.angle(beside * here.conj()) / (2 * np.pi * steps)
    phase = np.where(amplitude > 0, _unwrap(np.angle(here), time, frequencies), 0.0)
    slope = (np.abs(beside) - amplitude) / steps
    return SampledWaveforms(frequencies, f_end, amplitude, slope, phase, time)


def _lal_sequence(values: Floats) -> object:
    sequence = lal.CreateREAL8Vector(len(values))
    sequence.data = values
    return sequence


def _unwrap(wrapped: Floats, time: Floats, frequencies: Floats) -> Floats:
    """Restore the whole turns between frequencies, which the integral of the time gives."""
    # At leading order the time is linear in f^(-8/3), so integrate it as if it were.
    lever = frequencies ** (-8 / 3)
    mean_lever = -0.6 * np.diff(frequencies ** (-5 / 3)) / np.diff(frequencies)
    share = (mean_lever - lever[:-1]) / np.diff(lever)
    expected = -2 * np.pi * np.diff(frequencies) * (time[:, :-1] + share * np.diff(time))
    turns = np.round((expected - np.diff(wrapped)) / (2 * np.pi))
    unwrapped = wrapped.copy()
    unwrapped[:, 1:] += 2 * np.pi * np.cumsum(turns, axis=1)
    return unwrapped
