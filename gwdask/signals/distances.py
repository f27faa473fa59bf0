"""Injections' distances: the volume that they stand for, and drawing most of them within reach."""

from functools import cache

import lal
import numpy as np
from scipy.interpolate import CubicSpline, RegularGridInterpolator

from gwdask.arrays import Columns, Floats
from gwdask.config.injections import Population
from gwdask.signals.noise_curves import noise_psd
from gwdask.signals.projection import detector_response
from gwdask.signals.waveforms import Binaries, sample_waveforms

# Planck 2015: the Hubble constant over 100 km/s/Mpc, and the share of matter with its neutrinos.
_HUBBLE, _MATTER = 0.6774, 0.3089
_REDSHIFTS = np.linspace(0, 6, 241)
# So many distances are uniform whatever the reach, which bounds the weights.
_UNIFORM_SHARE = 0.1
_TOTAL_MASSES, _SPINS = np.geomspace(1, 2000, 32), np.array([-0.95, 0, 0.5, 0.95])
_FREQUENCIES = np.geomspace(15, 1024, 120)
_HALVINGS = 12
# Of 1.4 + 1.4 solar masses.
_CHIRP_MASS = 1.4 * 2**-0.2


def draw_distances(population: Population, sources: Columns, shares: Floats) -> Columns:
    """`distance`, `redshift` and `weight`, from `shares` that are uniform between 0 and 1.

    `sources` have their masses, before any redshift, and their spins, angles and times.
    """
    nearest, furthest = population.min_distance, population.max_distance
    if population.chirp_distances:
        return _by_chirp_mass(nearest, furthest, sources, shares)
    depth = furthest - nearest
    distance: Floats = nearest + shares * depth
    spacing = np.full(len(shares), depth)
    if population.typical_snr and depth:
        distance, spacing = _round(_typical_distances(population, sources), population, shares)
    redshift, shell = _redshifts(population, distance), 4 * np.pi * distance**2
    if population.cosmological:
        comoving = distance / (1 + redshift)
        shell = 4 * np.pi * comoving**2 * (1 - comoving * _hubble_law()(distance, 1))
        shell /= 1 + redshift
    # At a single distance there is no volume to share out.
    weight = shell * spacing / len(shares) if depth else np.ones(len(shares))
    return {"distance": distance, "redshift": redshift, "weight": weight}


def _by_chirp_mass(nearest: float, furthest: float, sources: Columns, shares: Floats) -> Columns:
    binaries = Binaries(*(sources[name] for name in ("mass1", "mass2", "spin1z", "spin2z")))
    scale, cubes = (binaries.chirp_mass / _CHIRP_MASS) ** (5 / 6), furthest**3 - nearest**3
    weight = 4 / 3 * np.pi * cubes * scale**3 / len(shares) if cubes else np.ones(len(shares))
    distance = scale * np.cbrt(nearest**3 + shares * cubes)
    return {"distance": distance, "redshift": np.zeros(len(shares)), "weight": weight}


def _round(typical: Floats, population: Population, shares: Floats) -> tuple[Floats, Floats]:
    """Distances, and one over their density. Nearby they fill space; half lie within `typical`."""
    nearest, furthest = population.min_distance, population.max_distance
    beyond = [1 / (1 + (limit / typical) ** 3) for limit in (nearest, furthest)]
    within = beyond[0] - beyond[1]
    left = beyond[1] + within * np.minimum((1 - shares) / (1 - _UNIFORM_SHARE), 1)
    distance = np.where(
        shares < _UNIFORM_SHARE,
        nearest + (furthest - nearest) * shares / _UNIFORM_SHARE,
        typical * np.cbrt(1 / left - 1),
    )
    cube = (distance / typical) ** 3
    density = (1 - _UNIFORM_SHARE) * 3 * cube / (distance * (1 + cube) ** 2 * within)
    return distance, 1 / (density + _UNIFORM_SHARE / (furthest - nearest))


def _typical_distances(population: Population, sources: Columns) -> Floats:
    """Where each has about the `typical_snr`. An error here biases nothing."""
    mass1, mass2, cosine = sources["mass1"], sources["mass2"], np.cos(sources["inclination"])
    total, power = mass1 + mass2, np.zeros(len(mass1))
    spin = (mass1 * sources["spin1z"] + mass2 * sources["spin2z"]) / total
    skies = np.transpose([sources[name] for name in ("gps", "ra", "dec", "polarization")])
    for row, sky in enumerate(skies.tolist()):
        for detector in ("H1", "L1"):
            seen = detector_response(detector, *sky)
            power[row] += (seen.plus * (1 + cosine[row] ** 2) / 2) ** 2
            power[row] += (seen.cross * cosine[row]) ** 2
    # An inspiral's SNR goes as the root of the symmetric mass ratio, and a merger's as the ratio.
    scale = np.sqrt(power) * (4 * mass1 * mass2 / total**2) ** 0.8
    limits = population.min_distance, population.max_distance
    near, far = np.broadcast_to(np.reshape(limits, (2, 1)), (2, len(total)))
    for _ in range(_HALVINGS):
        middle = np.sqrt(near * far)
        masses = np.log(total * (1 + _redshifts(population, middle)))
        snr = scale * np.exp(_log_snr(population.noise_curve)((masses, spin))) / middle
        loud = snr > population.typical_snr
        near, far = np.where(loud, middle, near), np.where(loud, far, middle)
    return np.asarray(near)


@cache
def _log_snr(curve: str) -> RegularGridInterpolator:
    """Of equal masses, optimally placed at 1 Mpc, by the log of their total and by their spin."""
    totals, spins = (each.ravel() for each in np.meshgrid(_TOTAL_MASSES, _SPINS, indexing="ij"))
    binaries = Binaries(totals / 2, totals / 2, spins, spins)
    amplitudes = sample_waveforms(binaries, "IMRPhenomD", _FREQUENCIES).amplitude
    squares = 4 * np.trapezoid(amplitudes**2 / noise_psd(curve, _FREQUENCIES), _FREQUENCIES)
    values = np.log(squares).reshape(len(_TOTAL_MASSES), -1) / 2
    axes = np.log(_TOTAL_MASSES), _SPINS
    return RegularGridInterpolator(axes, values, bounds_error=False, fill_value=None)


def _redshifts(population: Population, distance: Floats) -> Floats:
    redshift: Floats = _hubble_law()(distance) * population.cosmological
    return redshift


@cache
def _hubble_law() -> CubicSpline:
    """The redshift at a luminosity distance in Mpc."""
    cosmology = lal.CreateCosmologicalParameters(_HUBBLE, _MATTER, 1 - _MATTER, -1.0, 0.0, 0.0)
    known = [lal.LuminosityDistance(cosmology, redshift) for redshift in _REDSHIFTS.tolist()]
    return CubicSpline(known, _REDSHIFTS)
