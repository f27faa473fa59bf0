"""Gaussian noise with bursts of a set network SNR, made by LALSimulation and PyCBC alone."""

from dataclasses import dataclass

import lal
import lalsimulation
import numpy as np
import pandas as pd
from gwpy.timeseries import TimeSeries as GwpySeries
from pycbc.detector import Detector
from pycbc.noise import noise_from_psd
from pycbc.psd import aLIGOEarlyHighSensitivityP1200087
from pycbc.types import TimeSeries
from pycbc.waveform import get_td_waveform

START, RATE, SPACING = 1_240_000_000, 2048, 16
DETECTORS = ("H1", "L1")
_PSD = aLIGOEarlyHighSensitivityP1200087(SPACING * RATE // 2 + 1, 1 / SPACING, 10)

CWB_RANGES = {
    24: {
        "eta0": (19.3, 25.1), "rho": (14.1, 17.9), "likelihood": (529, 745),
        "coherent_energy": (495, 721), "correlation": (0.88, 0.92), "chisq": (0.96, 1.36),
        "norm": (5.8, 6.9), "chirp_mass": (29.8, 41.6), "frequency": (105, 128),
        "pixels": (112, 175),
    },
    12: {
        "eta0": (8.6, 13.1), "rho": (6.2, 9.2), "likelihood": (88, 185),
        "coherent_energy": (88, 171), "correlation": (0.85, 0.96), "chisq": (0.73, 1.28),
        "norm": (2.7, 4.1), "chirp_mass": (28.4, 36.2), "frequency": (95, 146), "pixels": (14, 37),
    },
}  # fmt: skip
"""By SNR, what Coherent WaveBurst 6.4.5 gave for 10 and for 18 of `merger`."""
CWB_MEDIANS = {
    24: {
        "chirp_ellipticity": 0.99, "chirp_energy_share": 0.93, "duration": 0.04, "bandwidth": 48,
        "outer_energy": 0.82, "quality": 4.4,
    },
    12: {
        "chirp_ellipticity": 0.99, "chirp_energy_share": 0.97, "duration": 0.016, "bandwidth": 48,
        "outer_energy": 0.58, "quality": 3.9,
    },
}  # fmt: skip
"""Of the statistics whose range is not known."""


def merger(random, mass1=38.8, mass2=33.4):
    return get_td_waveform(
        approximant="SEOBNRv4_opt", mass1=mass1, mass2=mass2, f_lower=12, delta_t=1 / RATE,
        inclination=np.arccos(random.uniform(-1, 1)), coa_phase=random.uniform(0, 2 * np.pi),
    )  # fmt: skip


def heavy_merger(random):
    return merger(random, 120, 100)


def sine_gaussian(random):
    quality, frequency = random.choice([3.0, 9.0, 30.0]), random.uniform(70, 300)
    shape = random.uniform(0, 1), random.uniform(0, 2 * np.pi)
    return _from_lal(lalsimulation.SimBurstSineGaussian(quality, frequency, 1, *shape, 1 / RATE))


def noise_burst(random):
    duration, frequency, width = random.uniform([0.01, 100, 50], [0.05, 250, 150])
    generator = lal.gsl_rng("mt19937", int(random.integers(1, 2**31)))
    return _from_lal(
        lalsimulation.GenerateBandAndTimeLimitedWhiteNoiseBurst(
            duration, frequency, width, 0, 0, 1, 1 / RATE, generator
        )
    )


def glitch(random):
    """It is put in the first detector alone."""
    return (sine_gaussian, noise_burst, merger)[random.integers(3)](random)


def _from_lal(both):
    return [TimeSeries(one.data.data, one.deltaT, epoch=one.epoch) for one in both]


@dataclass
class Burst:
    kind: str
    snr: float
    gps: float
    whitened: dict
    """By detector, the `SPACING` seconds round it, in units of the noise's deviation."""
    reach: float
    """The SNR that it would have at its waveform's own amplitude."""


def write_scene(folder, kinds, seed=0, detectors=DETECTORS):
    """Strain files with a burst for each pair of a waveform's function and an SNR in `kinds`."""
    random, bursts = np.random.default_rng(seed), []
    length = (len(kinds) + 2) * SPACING * RATE
    strain = {
        name: noise_from_psd(length, 1 / RATE, _PSD, 10 * seed + k).numpy()
        for k, name in enumerate(detectors)
    }
    for number, (waveform, snr) in enumerate(kinds, 1):
        gps = START + (number + 0.5) * SPACING + random.uniform()
        signals = _recorded(waveform(random), gps, START + number * SPACING, random, detectors)
        if waveform is glitch:
            signals |= {name: 0 * signals[name] for name in detectors[1:]}
        whitened = {name: _whiten(signal) for name, signal in signals.items()}
        reach = np.linalg.norm(list(whitened.values()))
        scale = snr / reach
        for name, signal in signals.items():
            strain[name][number * len(signal) :][: len(signal)] += scale * signal
            whitened[name] *= scale
        bursts.append(Burst(waveform.__name__, snr, gps, whitened, reach))
    folder.mkdir()
    for name, samples in strain.items():
        series = GwpySeries(samples, t0=START, sample_rate=RATE, name=f"{name}:STRAIN")
        series.write(folder / f"{name}.hdf5")
    return bursts


def _recorded(polarizations, gps, start, random, detectors):
    ra, polarization = random.uniform(0, 2 * np.pi, 2)
    dec, signals = np.arcsin(random.uniform(-1, 1)), {}
    for one in polarizations:
        one.start_time += gps
    for name in detectors:
        seen = Detector(name).project_wave(*polarizations, ra, dec, polarization)
        padded = TimeSeries(np.zeros(SPACING * RATE), 1 / RATE, epoch=start)
        signals[name] = padded.inject(seen).numpy()
    return signals


def _whiten(signal):
    inside = (_PSD.sample_frequencies.numpy() >= 16) & (_PSD.numpy() > 0)
    gain = inside / np.sqrt(np.where(inside, _PSD.numpy(), 1) * RATE / 2)
    return np.fft.irfft(np.fft.rfft(signal) * gain)


def rewrite(path, change):
    series = change(GwpySeries.read(path))
    path.unlink()
    series.write(path)


def recovered(run, bursts):
    """A row for each burst: its event's statistics and `overlap`, which are null if it has none."""
    events = pd.read_parquet(run.folder / "burst" / "events" / "zero-lag")
    waveforms = pd.read_parquet(run.folder / "burst" / "waveforms.parquet")
    rows = []
    for burst in bursts:
        weaker = min(map(np.linalg.norm, burst.whitened.values()))
        row = {"kind": burst.kind, "snr": burst.snr, "weaker_snr": weaker, "reach": burst.reach}
        if len(near := events[abs(events.gps - burst.gps) < 0.5]):
            event = near.loc[near.eta0.idxmax()]
            row |= event.to_dict() | _overlaps(burst, waveforms[waveforms.gps == event.gps])
        rows.append(row)
    return pd.DataFrame(rows)


def _overlaps(burst, waveforms):
    """With no freedom in time or phase."""
    start, pairs = burst.gps // SPACING * SPACING, {}
    for name, own in waveforms.groupby("detector"):
        found = np.zeros(SPACING * RATE // 2)
        found[np.rint((own.gps + own.time - start) * RATE / 2).astype(int)] = own.signal
        pairs[f"overlap_{name}"] = (
            np.fft.irfft(np.fft.rfft(found), 2 * len(found)),
            burst.whitened[name],
        )
    pairs["overlap"] = tuple(map(np.concatenate, zip(*pairs.values(), strict=True)))
    return {key: a @ b / np.linalg.norm(a) / np.linalg.norm(b) for key, (a, b) in pairs.items()}
