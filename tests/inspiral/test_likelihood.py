"""The likelihood ratio's terms, against signals drawn with LAL and against closed forms."""

import numpy as np
import pytest

from gwdask.config.inspiral import PriorSettings
from gwdask.inspiral.agreement import RATIOS, SignalDensity, draw_arrivals
from gwdask.inspiral.bank.prior import log_prior
from gwdask.inspiral.bank.smoothing import smoothed
from gwdask.inspiral.coincidence import coincidence_windows
from gwdask.inspiral.filter.groups import group_templates
from gwdask.inspiral.moments import bin_edges, binned_gains, binned_powers, template_moments
from gwdask.inspiral.seeds import choose_seeds, seed_thresholds
from gwdask.inspiral.terms import LIKELIHOOD, Member, likelihood_terms, pair_term
from gwdask.inspiral.variation import drift
from gwdask.signals.noise_curves import noise_psd
from gwdask.signals.projection import detector_response
from gwdask.signals.waveforms import Binaries
from tests.inspiral.reference_filter import waveform

MEAN_FREQUENCY, BANDWIDTH = 90.0, 40.0


def measured_signals(detectors, rng, count=15_000):
    """Times, SNRs and phases of signals that fill space, seen at a network SNR of 8."""
    cosine = rng.uniform(-1, 1, count)
    skies = np.transpose(
        [*rng.uniform(0, 2 * np.pi, (2, count)), np.arcsin(rng.uniform(-1, 1, count))]
    )
    seen = [
        [detector_response(name, 1.2e9, ra, dec, angle) for ra, angle, dec in skies]
        for name in detectors
    ]
    plus, cross, delay = np.moveaxis(
        [[[r.plus, r.cross, r.delay] for r in own] for own in seen], 2, 0
    )
    amplitude = plus * (1 + cosine**2) / 2 + 1j * cross * cosine
    norm = np.linalg.norm(amplitude, axis=0)
    snr = 8 * amplitude / norm + rng.normal(size=(2, count)) + 1j * rng.normal(size=(2, count))
    late = rng.normal(size=(2, count)) / (2 * np.pi * BANDWIDTH * np.maximum(abs(snr), 3))
    return delay + late, abs(snr), np.angle(snr) + 2 * np.pi * MEAN_FREQUENCY * late, norm**3


@pytest.mark.parametrize("detectors", [["H1", "L1"], ["L1", "V1"]])
def test_the_agreement_is_the_ratio_of_the_densities_of_signals_and_noise(detectors):
    """If it is, noise that is weighted by it is spread as signals are."""
    rng, windows = np.random.default_rng(0), coincidence_windows(detectors, np.full(1, 0.005))
    time, snr, phase, weights = measured_signals(detectors, rng)
    even = np.flatnonzero(snr.min(axis=0) > 0.8 * snr.max(axis=0))[:2500]
    time, phase, weights = time[:, even], phase[:, even], weights[even]
    snr = np.broadcast_to([[6.0], [5.4]], time.shape)

    def log_ratios(mean_frequency, time, phase):
        values = {"sigma": 1.0, "bandwidth": BANDWIDTH, "mean_frequency": mean_frequency}
        bank = {name: np.full((1, 2), value) for name, value in values.items()}
        terms = likelihood_terms(LIKELIHOOD, detectors, windows, bank | {"log_prior": np.zeros(1)})
        return np.array([
            pair_term(terms, 0, *(Member(n, round(1e6 * t[n]), r[n], p[n], 1.0) for n in (0, 1)))
            for t, r, p in zip(time.T, snr.T, phase.T, strict=True)
        ])  # fmt: skip

    by_chance = rng.uniform(-1, 1, time.shape) * [[0], [windows[0, 0, 1] / 1e6]]
    signals = log_ratios(MEAN_FREQUENCY, time, phase)
    noise = log_ratios(MEAN_FREQUENCY, by_chance, rng.uniform(0, 2 * np.pi, time.shape))
    for level in np.percentile(signals, [20, 50]):
        foretold = np.average(noise > level, weights=weights * np.exp(noise))
        assert np.average(signals > level, weights=weights) == pytest.approx(foretold, abs=0.1)
    for wrong in (0.0, -MEAN_FREQUENCY):
        assert np.average(signals - log_ratios(wrong, time, phase), weights=weights) > 0.04


def test_a_table_holds_all_the_signals_that_are_louder_in_its_first_detector():
    arrivals = draw_arrivals(["H1", "V1"], np.array([1.0, 0.5]))
    density = SignalDensity(arrivals, 0, 1, 0.035)
    table = np.exp(density.table(MEAN_FREQUENCY, BANDWIDTH)).mean(axis=2).sum(axis=1)
    counted = np.trapezoid(table * density.steps.delay, np.arange(RATIOS) * density.steps.ratio)
    # The mean cube of the antenna pattern gives the ratio of horizon to range.
    assert counted == pytest.approx(3 / 2.2648**3, rel=0.15)


@pytest.mark.parametrize("binary", [[1.4, 1.4, 0, 0], [30, 25, 0.3, 0], [200, 150, 0, -0.5]])
def test_moments_are_those_of_the_whole_waveform(binary):
    frequencies = np.arange(8 * 1024 + 1) / 8
    response = noise_psd("aligo_o3", np.maximum(frequencies, 10)) ** -0.5
    power = 4 * abs(waveform(binary, "IMRPhenomD", 20, 8, 2048) * response)[:8000] ** 2 / 8
    mean = np.average(frequencies[:8000], weights=power)
    binaries, edges = Binaries(*np.array(binary, float)[:, None]), bin_edges(15, 1000)
    groups = group_templates(binaries, np.full(1, 20.0), "IMRPhenomD", 1000)
    gains = binned_gains(response[None], 8, edges)
    found = template_moments(binned_powers(groups, edges), gains, edges)
    width = np.average((frequencies[:8000] - mean) ** 2, weights=power) ** 0.5
    assert np.ravel(list(found.values())) == pytest.approx(
        [power.sum() ** 0.5, mean, width], rel=0.02
    )


def test_smoothing_sums_the_neighbours_by_a_gaussian():
    rng = np.random.default_rng(1)
    places, values = rng.uniform(0, 12, (2, 20_000)), rng.random(20_000)
    inner = np.flatnonzero(np.all(abs(places - 6) < 2, axis=0))[:50]
    weights = np.exp(-np.sum((places[:, inner, None] - places[:, None]) ** 2, axis=0) / 2)
    assert smoothed(values, places)[inner] == pytest.approx(weights @ values, rel=0.03)


def test_the_prior_follows_the_population_however_the_templates_crowd():
    rng = np.random.default_rng(2)
    masses = 5 * np.exp(2 * rng.random(40_000) ** 2)
    bank = Binaries(masses, masses, np.zeros(len(masses)), np.zeros(len(masses)))
    shares = np.exp(log_prior(bank, PriorSettings(mass_power=1)))
    assert shares.sum() == pytest.approx(1)
    assert shares[masses > 5 * np.e].sum() == pytest.approx(np.e / (np.e + 1), abs=0.02)


def test_the_drift_follows_the_noise_and_not_a_glitch_or_a_gate():
    powers = np.repeat([1.0, 1.3], 200)
    powers[[290, 300]], powers[310:318] = 5000, 0
    assert drift(powers, np.array([20.0, 75.0])) == pytest.approx([1, 1.3], abs=0.02)


def test_a_seed_passes_its_threshold_by_most_unless_a_glitch_outshines_it():
    rows = [
        (10, 0, 7.2, 1),
        (10.1, 1, 7, 1),
        (20, 0, 6.6, 1),
        (30, 0, 7, 1),
        (30.1, 1, 20, 40),
        (40, 0, 7, 1),
    ]
    columns = map(np.array, zip(*rows, strict=True))
    triggers = dict(zip(("gps", "template", "snr", "reduced_chisq"), columns, strict=True))
    triggers |= dict.fromkeys(("drift", "sg_chisq"), np.ones(6))
    assert choose_seeds(triggers, np.array([6.8, 6.2]), np.ones(2)).tolist() == [1, 5]


def test_templates_share_the_seeds_by_their_prior():
    shares = np.repeat([0.9 / 100, 0.1 / 900], [100, 900])
    snr = seed_thresholds({"log_prior": np.log(shares), "bandwidth": np.full((1000, 2), 50)}, 60)
    rates = np.sqrt(2 * np.pi) * 50 * snr * np.exp(-(snr**2) / 2)
    assert rates == pytest.approx(shares / 60, rel=0.01)
