"""Drawing injections from a population, with the weights that make them uniform in volume."""

from collections.abc import Callable

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.config.injections import HEAVIEST_MASS, Population
from gwdask.errors import InputError
from gwdask.signals import eccentric
from gwdask.signals.distances import draw_distances
from gwdask.signals.waveform_files import SPINS, Simulation, read_waveform

_PAIRS_AT_ONCE = 100_000
_FEWEST_ALLOWED = 200


def draw_population(
    population: Population,
    count: int,
    segments: Floats,
    stream: Callable[[str], np.random.Generator],
) -> Columns:
    """`count` injections in order of time, within `segments`: rows of GPS start and end.

    The columns are the fields of `Merger`, `redshift` and `weight`. That is the volume in Mpc³ for
    which an injection stands, so that the weights of those found add up to the sensitive volume.
    `stream` gives the random numbers for a purpose.
    """

    def uniform(purpose: str, low: float = 0.0, high: float = 1.0) -> Floats:
        return stream(purpose).uniform(low, high, count)

    table = {
        # One in each equal share of the time, which crowds them less than chance would.
        "gps": _within(segments, (np.arange(count) + uniform("time")) / count),
        "ra": uniform("ra", 0, 2 * np.pi),
        "dec": np.arcsin(uniform("dec", -1, 1)),
        "inclination": np.arccos(uniform("inclination", -1, 1)),
        "polarization": uniform("polarization", 0, np.pi),
        "phase": uniform("phase", 0, 2 * np.pi),
        "approximant": np.full(count, population.approximant),
        "f_low": np.full(count, population.f_low),
        "f_ref": np.full(count, population.f_low),
        "waveform": np.full(count, ""),
        "eccentricity": np.resize(population.eccentricities or 0.0, count),
    }
    for spin, most in (("spin1", population.max_spin1), ("spin2", population.max_spin2)):
        size, cosine = uniform(spin, 0, most), uniform(f"{spin} tilt", -1, 1)
        if population.spins == "aligned":
            cosine = np.copysign(1, cosine)
        across, azimuth = size * np.sqrt(1 - cosine**2), uniform(f"{spin} azimuth", 0, 2 * np.pi)
        table[f"{spin}x"], table[f"{spin}y"] = across * np.cos(azimuth), across * np.sin(azimuth)
        table[f"{spin}z"] = size * cosine
    totals = uniform("masses", population.min_total_mass, population.max_total_mass)
    if population.waveforms:
        table |= _from_files(population, totals)
    elif population.eccentricities:
        table |= {name: np.zeros(count) for name in SPINS}
        table |= {"mass1": totals / 2, "mass2": totals / 2}
        table["approximant"] = np.full(count, eccentric.MODEL)
    else:
        table["mass1"], table["mass2"] = draw_masses(population, count, stream("masses"))
    table |= draw_distances(population, table, uniform("distance"))
    return table | {mass: table[mass] * (1 + table["redshift"]) for mass in ("mass1", "mass2")}


def _from_files(population: Population, total_masses: Floats) -> Columns:
    """The columns that waveform files fix. A series has no masses or spins."""
    turns = np.arange(len(total_masses)) % len(population.waveforms)
    names = ["mass1", "mass2", *SPINS]
    values = np.full((len(population.waveforms), len(names)), np.nan)
    for row, path in zip(values, population.waveforms, strict=True):
        if isinstance(waveform := read_waveform(path), Simulation):
            if population.max_total_mass >= 2 * HEAVIEST_MASS:
                raise InputError(f"{path} needs its injections' min_total_mass and max_total_mass.")
            if (start := waveform.f_start / population.min_total_mass) > population.f_low:
                raise InputError(
                    f"At {population.min_total_mass:g} solar masses, {path} starts only at "
                    f"{start:.3g} Hz. Raise its injections' min_total_mass, or their f_low."
                )
            row[:] = [waveform.parameters[name] for name in names]
        elif population.cosmological or population.typical_snr:
            raise InputError(f"{path} has no masses, which cosmological and typical_snr need.")
    table = dict(zip(names, values[turns].T, strict=True))
    return table | {
        "mass1": table["mass1"] * total_masses,
        "mass2": table["mass2"] * total_masses,
        "approximant": np.full(len(turns), "file"),
        "waveform": np.array(population.waveforms, str)[turns],
    }


def draw_masses(population: Population, count: int, generator: np.random.Generator) -> Floats:
    """Masses in the frame of the population's limits, in solar masses: (2, count)."""
    least = population.min_mass1, population.min_mass2
    most = population.max_mass1, population.max_mass2
    kept = np.empty((0, 2))
    while len(kept) < count:
        pairs = generator.uniform(least, most, (_PAIRS_AT_ONCE, 2))
        total = pairs.sum(axis=1)
        allowed = (total >= population.min_total_mass) & (total <= population.max_total_mass)
        allowed &= pairs.max(axis=1) <= population.max_mass_ratio * pairs.min(axis=1)
        kept = np.concatenate([kept, pairs[allowed]])
        if len(kept) < _FEWEST_ALLOWED:
            raise InputError(
                f"In the injections {population.name}, hardly any pair of masses fits the limits "
                "on the total mass and the mass ratio. Widen those, or narrow mass1 and mass2."
            )
    if least[0] == least[1] and most[0] == most[1]:
        kept = -np.sort(-kept)
    return kept[:count].T


def _within(segments: Floats, shares: Floats) -> Floats:
    """The times before which lie these `shares` of the segments."""
    ends = np.cumsum(np.diff(segments))
    which = np.searchsorted(ends, shares * ends[-1])
    times: Floats = segments[which, 1] - (ends[which] - shares * ends[-1])
    return times
