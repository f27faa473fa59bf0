"""The parts of the production statistic, against PyCBC's own functions."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from pycbc.events import ranking, stat, trigger_fits
from pycbc.psd import variation
from pycbc.types import FrequencySeries, TimeSeries
from pycbc.vetoes.sgchisq import SingleDetSGChisq

from gwdask.config.conditioning import ConditioningSettings
from gwdask.config.simulation import SimulationSettings
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.coincidence import coincidence_windows
from gwdask.inspiral.noise_fits import NoiseFit, fit_noise, tally_noise
from gwdask.inspiral.ranking import production_snr, reweighted_snr
from gwdask.inspiral.templates import fit_templates
from gwdask.inspiral.terms import PRODUCTION, Member, likelihood_terms, pair_term
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.simulate import simulate
from gwdask.pipeline.inspiral.matched_filter import filter_strain
from gwdask.signals.waveforms import Binaries
from tests.inspiral.reference_filter import waveform

DETECTORS = ["H1", "L1"]
START, SECONDS, RATE = 1_240_000_000, 256, 2048
BINARY = [40.0, 30.0, 0.0, 0.0]


def test_the_single_detector_statistic():
    rng = np.random.default_rng(0)
    snr, chisq, sg, noise = rng.uniform([4, 0.3, 0.3, 0.3], [30, 6, 12, 2], (500, 4)).T
    triggers = {
        "reweighted_snr": reweighted_snr(snr, chisq),
        "sg_chisq": sg,
        "psd_variation": noise,
    }
    theirs = ranking.newsnr_sgveto_psdvar_scaled(snr, chisq, sg, noise)
    assert production_snr(triggers) == pytest.approx(theirs)


@pytest.fixture(scope="module")
def filtered(client, tmp_path_factory):
    """A heavy template's triggers, on lighter signals that have power above its end."""
    folder = tmp_path_factory.mktemp("production")
    signals = [
        {"time": 30.3 + 20 * n, "mass1": 40 - 0.6 * n, "mass2": 30 - 0.6 * n, "snr": 14 + 15 * n}
        for n in range(9)
    ]
    settings = SimulationSettings(
        duration=SECONDS, detectors={"H1": "aligo_o3"}, noise="realistic", signals=signals
    )
    store = simulate(client, settings, folder / "strain")
    whitened = condition(client, store, ConditioningSettings(), "CBC", 20, folder / "whitened")
    bank = Bank(Binaries(*np.array(BINARY)[:, None]), np.zeros(1))
    templates = fit_templates(bank, "IMRPhenomD", 20, whitened.f_high("H1"), SECONDS)
    _, triggers = filter_strain(client, whitened, templates, "IMRPhenomD", 3.5, folder / "t", True)
    response = whitened.response("H1", whitened.chunks("H1")[0][0], SECONDS).astype(float)
    white = whitened.read("H1", START, START + SECONDS).astype(float)
    return triggers.read("H1", START + 20, START + SECONDS - 20), white, response, store


def test_the_sine_gaussian_chi_squared(filtered):
    triggers, white, response, _ = filtered
    psd = FrequencySeries(np.maximum(response, 1.0) ** -2, 1 / SECONDS)
    data = FrequencySeries(np.fft.rfft(white) * response / np.sqrt(2 * RATE), 1 / SECONDS)
    template = FrequencySeries(waveform(BINARY, "IMRPhenomD", 20, SECONDS, RATE), 1 / SECONDS, 0)
    template.params, template.f_lower = SimpleNamespace(template_hash=1), 20
    test = SingleDetSGChisq(None, "16")
    test.do, test.params = True, {1: ",".join(f"20-{offset}" for offset in range(15, 121, 15))}
    tested = triggers["reweighted_snr"] >= 6
    samples = np.rint((triggers["gps"][tested] - START) * RATE)
    theirs = test.values(data, template, psd, samples, 1, indices=samples)
    assert tested.sum() >= 6
    assert theirs.max() > 4
    assert triggers["sg_chisq"][tested] == pytest.approx(theirs, rel=0.05)
    assert np.all(triggers["sg_chisq"][~tested] == 1)


def test_the_psd_variation(filtered):
    triggers, _, _, store = filtered
    strain = store.read("H1", START, START + SECONDS).ravel().astype(float) * 1e20
    strain = TimeSeries(strain, 1 / RATE, START).highpass_fir(15, 2048, remove_corrupted=False)
    series = variation.calc_filt_psd_variation(strain, 8, 0.25, SECONDS, 4, 2, "median", 20, 480)
    theirs = variation.find_trigger_value(series, (triggers["gps"] - START) * RATE, START, RATE)
    assert theirs.std() > 0.04
    # The two estimates of the spectrum differ by a factor, which the noise fits absorb.
    ratios = triggers["psd_variation"] / theirs
    assert np.median(triggers["psd_variation"]) == pytest.approx(1, abs=0.06)
    assert np.median(abs(ratios - np.median(ratios))) < 0.01
    assert np.corrcoef(triggers["psd_variation"], theirs)[0, 1] > 0.95


def test_the_noise_fit_is_the_likeliest_exponential_of_each_neighbourhood():
    rng = np.random.default_rng(1)
    templates = rng.integers(0, 200, 60_000)
    snr = 5 + rng.exponential(np.where(templates < 100, 1 / 5.5, 1 / 2.5))
    coordinates = np.array([np.repeat([0.0, 10.0], 100)])
    tallies = tally_noise(templates, snr, 5.5, 200)
    fit = fit_noise(tallies, 5.5, 1e5, coordinates, np.full(200, 50.0))
    for first in (0, 100):
        own = snr[(templates >= first) & (templates < first + 100)]
        slope, _ = trigger_fits.fit_above_thresh("exponential", own, 5.5)
        assert fit.slope[first] == pytest.approx(slope, rel=0.01)
        assert fit.rate[first] == pytest.approx(np.sum(own >= 5.5) / 100 / 1e5, rel=0.01)


def test_without_triggers_the_fit_is_that_of_gaussian_noise():
    fit = fit_noise(np.zeros((2, 5)), 5.5, 0.01, np.zeros((3, 5)), np.full(5, 50.0))
    assert fit.rate == pytest.approx(
        np.sqrt(2 * np.pi) * 50 * 5.5 * np.exp(-(5.5**2) / 2), rel=0.01
    )


def pycbc_statistic(folder, fit, sigmas):
    program = Path(sys.executable).with_name("pycbc_dtphase")
    subprocess.run(
        [sys.executable, program, "--ifos", *DETECTORS, "--sample-size", "150000", "--batch-size",
         "200000", "--snr-ratio", "4", "--relative-sensitivities", "1", "1", "--output-file",
         folder / "phases.hdf"],
        check=True,
    )  # fmt: skip
    for name in DETECTORS:
        with h5py.File(folder / f"{name}.hdf", "w") as file:
            file.attrs.update(stat=f"{name}-fit_coeffs", stat_threshold=5.5, analysis_time=1.0)
            file["template_id"], file["fit_coeff"], file["median_sigma"] = [0], fit.slope, sigmas
            file["count_above_thresh"] = file["count_in_template"] = fit.rate
    features = dict.fromkeys(["phasetd", "sensitive_volume", "normalize_fit_rate"], True)
    features |= dict.fromkeys(["dq", "kde", "chirp_mass"], False) | {"alpha_below_thresh": 6}
    return stat.ExpFitStatistic(
        "snr", sorted(map(str, folder.glob("*.hdf"))), DETECTORS, **features
    )


def test_the_coincident_statistic(tmp_path):
    rng, count, fit = (
        np.random.default_rng(2),
        3000,
        NoiseFit(5.5, np.array([2e-4]), np.array([4.5])),
    )
    theirs = pycbc_statistic(tmp_path, fit, [900.0])
    bank = {name: np.full((1, 2), 900.0) for name in ("sigma", "bandwidth", "mean_frequency")}
    windows = coincidence_windows(DETECTORS, np.full(1, 0.002))
    terms = likelihood_terms(PRODUCTION, DETECTORS, windows, bank | {"log_prior": np.zeros(1)})
    snr, sigma = rng.uniform(4.5, 9, (2, count)), rng.uniform(700, 1100, (2, count))
    time, phase = rng.integers(-5000, 5000, (2, count)), rng.uniform(-np.pi, np.pi, (2, count))
    ours = terms.templates[0] - fit.log_density(np.zeros((2, count), int), snr).sum(axis=0)
    for row in range(count):
        members = (
            Member(n, time[n, row], snr[n, row], phase[n, row], sigma[n, row]) for n in (0, 1)
        )
        ours[row] += pair_term(terms, 0, *members)
    singles = [
        (name, theirs.single({
            "ifo": name, "snr": snr[n], "coa_phase": phase[n], "end_time": time[n] / 1e6,
            "sigmasq": sigma[n] ** 2, "template_id": np.zeros(count, int),
        }))
        for n, name in enumerate(DETECTORS)
    ]  # fmt: skip
    ranks = theirs.rank_stat_coinc(singles, np.zeros(count), 0.1, [0, -1], time_addition=0.002)
    # The histograms are of different draws, which decides the bins that few signals reach.
    assert ranks.std() > 5
    assert abs(np.median(ours - ranks)) < 0.05
    assert np.percentile(abs(ours - ranks), 80) < 0.4
