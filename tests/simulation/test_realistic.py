from collections import Counter

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gwdask.config.simulation import SimulationSettings
from gwdask.pipeline.data.ingest import ingest
from gwdask.pipeline.data.simulate import simulate
from gwdask.signals.noise_curves import noise_psd
from gwdask.simulation.glitch_schedule import CLASSES, LONGEST_GLITCH, Glitch, scheduled_glitches
from gwdask.simulation.glitches import add_glitches, glitch_strain
from gwdask.simulation.noise import NoiseModel, gaussian_noise, simulated_psd
from tests.simulation.omicron import T, examples, loudest_cluster, whitened_glitch

HOURS = 600


def realistic(curve="aligo_early", rate=1024):
    return NoiseModel.of_curve(curve, rate, realistic=True)


@pytest.fixture(scope="module")
def glitches():
    return scheduled_glitches(0, "H1", T, T + 3600 * HOURS)


def test_rate_and_shares(glitches):
    assert len(glitches) / HOURS == pytest.approx(60, rel=0.02)
    counts = Counter(one.kind for one in glitches)
    for kinds, share in [
        (["blip"], 0.25),
        (["tomte", "low_frequency_blip"], 0.25),
        (["slow_scattering", "fast_scattering"], 0.25),
        (["koi_fish"], 0.07),
        (["extremely_loud"], 0.03),
        (["whistle"], 0.03),
        (["scratchy"], 0.07),
        (["sine_gaussian", "noise_burst"], 0.05),
    ]:
        assert sum(map(counts.get, kinds)) / len(glitches) == pytest.approx(share, abs=0.008)


def test_a_quarter_come_in_bursts(glitches):
    times = np.array([one.gps for one in glitches if one.in_burst])
    assert len(times) / len(glitches) == pytest.approx(0.25, abs=0.015)
    bursts = np.split(times, np.flatnonzero(np.diff(times) > 20) + 1)
    # Now and then two bursts run together.
    assert min(map(len, bursts[1:-1])) == 2
    assert np.mean([len(burst) <= 10 and np.ptp(burst) < 20 for burst in bursts]) > 0.96
    assert np.mean(list(map(len, bursts))) == pytest.approx(6, abs=0.3)


def test_detectors_are_independent(glitches):
    ours = np.array([one.gps for one in glitches if not one.in_burst])
    theirs = np.array([one.gps for one in scheduled_glitches(0, "L1", T, T + 3600 * HOURS)])
    pairs = np.sum(np.searchsorted(theirs, ours + 1) - np.searchsorted(theirs, ours - 1))
    assert pairs == pytest.approx(len(ours) * 2 * 60 / 3600, rel=0.15)


def test_snrs_follow_the_table_and_the_power_law(glitches):
    def snrs(kind):
        return np.array([one.snr for one in glitches if one.kind == kind])

    assert_allclose(np.percentile(snrs("koi_fish"), [10, 50, 90]), [54, 117, 262], rtol=0.06)
    assert_allclose(np.percentile(snrs("extremely_loud"), [10, 50, 90]), [94, 1240, 3670], rtol=0.2)
    assert snrs("blip").min() == pytest.approx(4, abs=0.01)
    for snr, listed in [(5, 1), (7.4, 1), (10, 0.9), (17, 0.5), (43, 0.1)]:
        assert np.mean(snrs("blip") > snr) == pytest.approx(
            (listed + (4 / snr) ** 2) / 2, abs=0.012
        )


@pytest.mark.parametrize("kind", CLASSES)
def test_gwpy_finds_what_the_row_says(kind):
    model = realistic(rate=8192 if kind == "whistle" else 4096)
    glitch = next(one for one in examples(kind, 9) if one.duration < 8 and one.frequency > 25)
    whitened, start, row = whitened_glitch(glitch, model)
    snr, time, frequency, _ = loudest_cluster(whitened, model.sample_rate)
    assert snr == pytest.approx(row["snr"], rel=0.12)
    assert np.linalg.norm(whitened) == pytest.approx(row["optimal_snr"], rel=0.015)
    assert frequency == pytest.approx(row["frequency"], rel=0.3)
    assert row["start"] < row["gps"] < row["start"] + row["duration"]
    assert start + time == pytest.approx(row["gps"], abs=0.7 * row["duration"])


def test_no_template_fits_a_whole_class():
    model = realistic()
    shapes = []
    for index in range(12):
        whitened, _, _ = whitened_glitch(Glitch(T + index, "tomte", 16, 47, 1, False), model)
        shapes.append(np.fft.rfft(whitened) / np.linalg.norm(np.fft.rfft(whitened)))
    products = np.array(shapes)[:, None] * np.conj(shapes)
    matches = np.abs(np.fft.ifft(products, 4 * products.shape[-1], norm="forward")).max(axis=-1)
    assert matches.min(axis=1).max() < 0.98


@settings(max_examples=25)
@given(st.sampled_from(list(CLASSES)), st.sampled_from([12.0, 90.0, 1900.0]), st.booleans())
def test_extreme_glitches_are_finite_and_stay_within_reach(kind, frequency, longest):
    glitch = Glitch(T + 0.3, kind, 20, frequency, LONGEST_GLITCH if longest else 0.005, False)
    start, strain, row = glitch_strain(glitch, realistic(), 0, "H1")
    assert np.isfinite(strain).all()
    assert np.isfinite(row["optimal_snr"])
    assert T - 44 <= start < start + len(strain) <= T + 44


def test_lines_stand_on_the_curve():
    noise = gaussian_noise(realistic(rate=2048), 0, "H1", T, T + 2048).ravel()
    frequencies, psd = scipy.signal.welch(noise, 2048, nperseg=16 * 2048)
    ratio = psd / noise_psd("aligo_early", np.maximum(frequencies, 10))
    assert (ratio[[60 * 16, 120 * 16, 180 * 16]] > 10).all()
    assert ratio[495 * 16 : 515 * 16].max() > 1e4
    for low, high in [(15, 55), (65, 115), (200, 480), (520, 1000)]:
        assert np.median(ratio[low * 16 : high * 16]) == pytest.approx(1, abs=0.08)


def test_a_measured_curves_lines_are_not_raised(real_data):
    curve = str(real_data / "asd/2015-10-01_H1_O1_Sensitivity_strain_asd.txt")
    plain, lined = (simulated_psd(NoiseModel.of_curve(curve, 1024, on)) for on in (False, True))
    assert lined[60 * 16] == plain[60 * 16]


def test_the_level_drifts_over_minutes(tmp_path):
    (tmp_path / "white").write_text("20 1e-23\n100 1e-23\n")
    seconds = 12_000
    levels = []
    for model in (
        realistic(str(tmp_path / "white")),
        NoiseModel.of_curve(str(tmp_path / "white"), 1024),
    ):
        noise = gaussian_noise(model, 0, "H1", T, T + seconds).reshape(-1, 10 * 1024)
        power = np.abs(np.fft.rfft(noise * np.hanning(10 * 1024))) ** 2
        levels.append([power[:, 100:500].mean(axis=1), power[:, 700:1150].mean(axis=1)])
    # Both are made of the same white noise, so their ratio is the drift alone.
    low, high = np.sqrt(np.divide(*levels))
    assert_allclose([low.std(), high.std()], [0.10, 0.03], rtol=0.2)
    assert_allclose([np.mean(low**2), np.mean(high**2)], 1, atol=0.05)
    assert np.corrcoef(low[3:], low[:-3])[0, 1] > 0.85
    assert abs(np.corrcoef(low[40:], low[:-40])[0, 1]) < 0.3


@settings(max_examples=10)
@given(st.integers(0, 299), st.integers(1, 200))
def test_a_second_is_the_same_however_it_is_asked_for(offset, length):
    def made(start, end):
        strain = gaussian_noise(realistic(), 0, "H1", start, end)
        return strain, add_glitches(strain, start, realistic(), 0, "H1")

    # The stretch begins inside a glitch that lasts seconds.
    start = int(examples("extremely_loud", 1)[0].gps) + 1 - offset
    whole, rows = made(start, start + 500)
    part, some = made(start + offset, start + offset + length)
    assert_array_equal(part, whole[offset : offset + length])
    assert some == [row for row in rows if 0 <= row["gps"] - start - offset < length]


def test_the_store_holds_the_glitches_that_it_lists(client, tmp_path):
    common = {"duration": 600, "sample_rate": 1024, "noise": "realistic"}
    curves = {"L1": "aligo_early", "H1": "aligo_o3"}
    store = simulate(client, SimulationSettings(detectors=curves, **common), tmp_path / "store")
    table = store.glitches
    assert (np.diff(table["gps"]) > 0).all()
    for name, curve in curves.items():
        rows = table["detector"] == name
        drawn = scheduled_glitches(0, name, T, T + 600)
        assert table["class"][rows].tolist() == [one.kind for one in drawn]
        model = realistic(curve)
        extra = store.read(name, T, T + 600) - gaussian_noise(model, 0, name, T, T + 600).ravel()
        psd = simulated_psd(model)
        psd = np.interp(np.arange(len(extra) // 2 + 1) / 600, np.arange(len(psd)) / 16, psd)
        energy = 4 * np.sum(np.abs(np.fft.rfft(extra) / 1024) ** 2 / psd) / 600
        assert energy == pytest.approx(np.sum(table["optimal_snr"][rows] ** 2), rel=0.03)

    again = simulate(client, SimulationSettings(detectors=curves, **common), tmp_path / "again", 70)
    copy = ingest(client, [store.path, again.path], tmp_path / "copy")
    for other in (again, copy):
        assert other.fingerprint == store.fingerprint
        for name, values in table.items():
            assert_array_equal(other.glitches[name], values, strict=True)
    assert store.dataset().sizes["gps"] == 600

    plain = simulate(client, SimulationSettings(duration=8), tmp_path / "store")
    assert len(plain.glitches["gps"]) == 0
    assert not (plain.path / "glitches").exists()
