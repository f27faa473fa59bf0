import numpy as np
import pytest

from gwdask.config.bank import BankDescription
from gwdask.inspiral.bank.grid import Grid
from gwdask.inspiral.bank.matching import find_matches
from gwdask.inspiral.bank.region import Region
from tests.inspiral.bank.oracle import pycbc_matches

NSBH = BankDescription(min_mass1=3, min_mass2=1, max_total_mass=18, max_spin1=0, max_spin2=0)
# The description, approximant, lowest frequency, slice, and seconds that its waveforms need.
# The heaviest are short, but their power is so near the edge that PyCBC's sum needs fine bins.
CASES = {
    "light": (BankDescription(), "IMRPhenomD", 20, 0, 32),
    "lopsided": (BankDescription(), "IMRPhenomD", 20, -5, 16),
    "heaviest": (BankDescription(max_total_mass=1600), "IMRPhenomD", 10, -1, 128),
    "inspiral": (NSBH, "TaylorF2", 30, -3, 32),
    "cut short": (BankDescription(), "TaylorF2", 20, -3, 256),
    "xas": (BankDescription(max_mass_ratio=8), "IMRPhenomXAS", 20, -6, 16),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    description, approximant, f_low, index, seconds = request.param
    return Region.of(description, approximant, f_low).slices()[index], seconds


def proposals(region, count):
    rng = np.random.default_rng(1)
    shapes = region.draw(count // 2, rng)
    return Grid(region, 0.05).whiten(shapes, region.draw_scales(shapes, 2, rng))


def test_matches_of_rescaled_waveforms_agree_with_pycbc(case):
    region, seconds = case
    whitened = proposals(region, 1000)
    found = find_matches(whitened, whitened, 0.95).tocoo()
    pairs = np.random.default_rng(2).choice(np.flatnonzero(found.row != found.col), 15)
    signals, templates = whitened.binaries[found.row[pairs]], whitened.binaries[found.col[pairs]]
    expected = pycbc_matches(signals, templates, region, seconds)
    np.testing.assert_allclose(found.data[pairs], expected, atol=6e-4)


def test_the_screens_lose_few_matches_and_invent_none(case):
    whitened = proposals(case[0], 200)
    found = find_matches(whitened, whitened, 0.97).toarray()

    # Every pair at every time shift. Shifts are counted from where the inspirals line up.
    frequencies = whitened.frequencies
    delays = np.linspace(-0.02, 0.02, 301) * 100 / np.median(frequencies)
    shifts = np.exp(2j * np.pi * np.outer(frequencies, delays)).astype(np.complex64)
    plain = np.empty_like(found)
    for row in range(len(whitened)):
        shared = np.minimum(whitened.length[row], whitened.length)[:, None]
        filled = np.clip(shared - np.arange(len(frequencies)), 0, 1)
        weight = whitened.amplitude[row] * whitened.amplitude * filled
        difference = (whitened.turns[row] - whitened.turns).astype(float)
        # A phase means nothing past its waveform's end, so each pair has its own weights.
        centred = frequencies - np.average(frequencies * np.ones_like(weight), 1, weight)[:, None]
        times = (weight * centred * difference).sum(axis=1) / (weight * centred**2).sum(axis=1)
        product = weight * np.exp(2j * np.pi * (difference - np.outer(times, frequencies)))
        plain[row] = abs(product.astype(np.complex64) @ shifts).max(axis=1)

    others = ~np.eye(len(found), dtype=bool)
    assert (found[others & (plain >= 0.971)] > 0).mean() > 0.97
    np.testing.assert_allclose(found[found > 0], plain[found > 0], atol=2e-3)
    np.testing.assert_allclose(found.diagonal(), 1, atol=1e-5)
