"""The filter stage against the plain filter and PyCBC, and against what noise must give."""

from types import SimpleNamespace

import numpy as np
import pycbc.filter
import pycbc.vetoes
import pycbc.waveform
import pytest
from pycbc.types import FrequencySeries, TimeSeries
from scipy import signal, stats

import gwdask
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.bank.grid import join
from gwdask.inspiral.bank.region import Region
from gwdask.inspiral.filter.groups import group_templates
from gwdask.pipeline.data.ingest import open_strain
from gwdask.signals.waveforms import Binaries
from tests.inspiral.comparison import (
    fast_triggers,
    fit,
    pair_up,
    plain_triggers,
    share_kept,
    signals_like,
    whiten,
)


def random_bank(settings, count):
    """Binaries from the whole of a preset's region, a quarter of them from its heaviest end."""
    region = Region.of(settings.bank, settings.approximant, settings.f_low)
    rng = np.random.default_rng(count)
    parts = region.draw(count - count // 4, rng), region.slices()[-1].draw(count // 4, rng)
    return Bank(join(list(parts)), np.zeros(count))


def simulate(client, preset, folder, duration, signals=()):
    curve = gwdask.load_config(preset).inspiral.bank.noise_curve
    changes = {"duration": duration, "detectors": {"H1": curve}, "signals": list(signals)}
    settings = {f"simulation.{key}": value for key, value in changes.items()}
    settings["simulation.noise"] = "gaussian"
    return gwdask.simulate(preset, folder / "strain", settings=settings, client=client)


@pytest.fixture(scope="module", params=["bbh", "nsbh", "imbh"])
def case(request, client, tmp_path_factory):
    """Two chunks of noise with a weak signal like each template, and the plain triggers."""
    folder, settings = tmp_path_factory.mktemp("filter"), gwdask.load_config(request.param).inspiral
    bank = random_bank(settings, 32)
    times, snrs = (
        np.linspace(60, 290, len(bank)),
        np.random.default_rng(0).uniform(5, 12, len(bank)),
    )
    signals = signals_like(bank.binaries, settings, times, snrs)
    store = simulate(client, request.param, folder, 300, signals)
    whitened = whiten(client, store, settings, folder)
    templates = fit(bank, whitened, settings)
    return SimpleNamespace(
        store=store, whitened=whitened, templates=templates, approximant=settings.approximant,
        plain=plain_triggers(whitened, templates, range(len(bank)), settings.approximant, 4.0),
        fast=lambda threshold: fast_triggers(
            client, whitened, templates, settings.approximant, threshold, folder
        ),
    )  # fmt: skip


@pytest.mark.parametrize("threshold", [4.0, 5.5])
def test_the_plain_filters_triggers_are_kept_and_measured_exactly(case, threshold):
    plain, fast = case.plain[case.plain.snr >= threshold], case.fast(threshold)
    pairs = pair_up(plain, fast)
    assert len(plain) > 20
    assert share_kept(pairs, threshold) >= 0.97
    assert share_kept(pairs, threshold + 0.5) >= 0.99
    assert len(fast) <= 1.03 * len(plain)
    assert fast.snr.min() >= threshold

    kept = pairs.dropna()
    assert np.mean(abs(kept.gps_fast - kept.gps) <= 1e-3) >= 0.99
    same = kept[kept.gps_fast == kept.gps]
    snr_error = abs(same.snr_fast / same.snr - 1)
    assert snr_error.median() < 1e-3
    assert snr_error.max() < 0.01
    assert abs(np.angle(np.exp(1j * (same.phase_fast - same.phase)))).max() < 0.01
    assert abs(same.reduced_chisq_fast / same.reduced_chisq - 1).quantile(0.99) < 0.1


@pytest.mark.parametrize(
    ("mass", "spread", "f_low", "low_rate"),
    [(8.0, 0.02, 21, 256), (0.45, 3e-4, 91, 512), (60.0, 0.3, 20, 256)],
)
def test_members_of_families_lose_no_more(client, tmp_path, mass, spread, f_low, low_rate):
    settings = gwdask.load_config("bbh", {"inspiral.f_low": f_low}).inspiral
    rng, count = np.random.default_rng(0), 200
    masses = mass * (1 + spread * rng.uniform(-1, 1, (2, count)))
    spins = spread * rng.uniform(-1, 1, (2, count)) * (3 if spread < 0.1 else 2)
    bank = Bank(Binaries(*np.sort(masses, axis=0)[::-1], *spins), np.zeros(count))
    whitened = whiten(client, simulate(client, "bbh", tmp_path, 516), settings, tmp_path)
    templates = fit(bank, whitened, settings)
    groups = group_templates(bank.binaries, templates.f_start, settings.approximant, 1000)
    assert max(own.band.low_rate for own in groups) == low_rate
    assert max(len(own.members) for own in groups) > 64

    fast = fast_triggers(client, whitened, templates, settings.approximant, 4.25, tmp_path)
    plain = plain_triggers(whitened, templates, range(8), settings.approximant, 4.25)
    pairs = pair_up(plain, fast)
    assert len(plain) > 60
    assert share_kept(pairs, 4.25) >= 0.97
    assert (fast.template < 8).sum() <= 1.02 * len(plain)
    same = pairs[pairs.gps_fast == pairs.gps]
    assert abs(same.snr_fast / same.snr - 1).max() < 0.01


def assert_pycbc_agrees(store, whitened, templates, approximant, triggers, detector, span):
    """PyCBC filters the raw strain of `span` with its own waveforms, and the first chunk's PSD."""
    rate, duration = store.sample_rate(detector), span[1] - span[0]
    strain = store.read(detector, *span) * signal.windows.tukey(duration * rate, 4 / duration)
    data = TimeSeries(strain, 1 / rate).to_frequencyseries()
    response = whitened.response(detector, whitened.chunks(detector)[0][0], duration)
    data.resize(len(response))
    psd = FrequencySeries(np.maximum(abs(response), 1) ** -2.0, 1 / duration)
    assert len(triggers) >= 8
    for trigger in triggers.itertuples():
        band = templates.f_start[trigger.template], whitened.f_high(detector)
        template, _ = pycbc.waveform.get_fd_waveform(
            approximant=approximant, f_lower=band[0], delta_f=1 / duration,
            **{name: values[trigger.template] for name, values in vars(templates.binaries).items()},
        )  # fmt: skip
        template.resize(len(psd))
        series = pycbc.filter.matched_filter(template, data, psd, *band).numpy()
        chisq = pycbc.vetoes.power_chisq(template, data, 16, psd, *band).numpy() / 30
        near = round((trigger.gps - span[0]) * whitened.sample_rate) + np.arange(-500, 501)
        peak = near[abs(series[near]).argmax()]
        assert trigger.gps - span[0] == pytest.approx(peak / whitened.sample_rate, abs=1e-3)
        assert trigger.snr == pytest.approx(abs(series[peak]), rel=0.01)
        assert trigger.reduced_chisq == pytest.approx(chisq[near[500]], rel=0.1)
        assert abs(np.angle(series[near[500]] * np.exp(-1j * trigger.phase))) < 0.02
        assert trigger.sigma == pytest.approx(pycbc.filter.sigma(template, psd, *band), rel=0.01)


def test_pycbc_finds_the_same_in_the_raw_strain(case):
    start = case.whitened.chunks("H1")[0][0]
    fast = case.fast(5.5)
    triggers = fast[fast.gps.between(start + 50, start + 120)].nlargest(8, "snr")
    span = start, start + 128
    assert_pycbc_agrees(
        case.store, case.whitened, case.templates, case.approximant, triggers, "H1", span
    )


def real_case(client, path, folder, count):
    settings = gwdask.load_config("bbh").inspiral
    store = open_strain(client, [path], folder / "strain")
    whitened = whiten(client, store, settings, folder)
    templates = fit(random_bank(settings, count), whitened, settings)
    fast = fast_triggers(client, whitened, templates, settings.approximant, 5.0, folder)
    return store, whitened, templates, fast


def test_pycbc_finds_the_same_round_gw150914(client, real_data, tmp_path):
    store, whitened, templates, fast = real_case(
        client, real_data / "events" / "GW150914", tmp_path, 200
    )
    for detector in ("H1", "L1"):
        triggers = fast[fast.detector == detector].nlargest(10, "snr")
        span = 1126259446, 1126259478
        assert_pycbc_agrees(store, whitened, templates, "IMRPhenomD", triggers, detector, span)


def test_real_glitches_give_the_plain_filters_triggers_or_ones_as_loud(client, real_data, tmp_path):
    _, whitened, templates, fast = real_case(
        client, real_data / "events" / "GW190514_065416", tmp_path, 80
    )
    plain = plain_triggers(whitened, templates, range(80), "IMRPhenomD", 5.5)
    # A glitch gives a template many peaks of nearly one height.
    pairs = pair_up(plain, fast, seconds=1.0)
    assert len(plain) > 100
    assert np.mean(abs(pairs.snr_fast / pairs.snr - 1) < 0.03) >= 0.97


def test_noise_triggers_come_evenly_at_the_rate_of_a_mean_squared_snr_of_two(client, tmp_path):
    settings, threshold = gwdask.load_config("nsbh").inspiral, 4.0
    whitened = whiten(client, simulate(client, "nsbh", tmp_path, 1028), settings, tmp_path)
    templates = fit(random_bank(settings, 400), whitened, settings)
    fast = fast_triggers(client, whitened, templates, settings.approximant, threshold, tmp_path)

    # Rice: a power of mean 2 crosses r^2 upwards sqrt(2 pi) bandwidth r exp(-r^2 / 2) times a
    # second. So 1 % in the mean is 8 % in the rate.
    start, end = whitened.chunks("H1")[0]
    frequencies = np.arange(4 * whitened.sample_rate + 1) / 8
    total_mass = templates.binaries.mass1 + templates.binaries.mass2
    in_band = (frequencies >= 30) & (frequencies < 4397 / total_mass[:, None])
    power = in_band * whitened.response("H1", start, 8) ** 2 * np.fmax(frequencies, 1) ** (-7 / 3)
    power /= power.sum(axis=1, keepdims=True)
    bandwidth = np.sqrt(power @ frequencies**2 - (power @ frequencies) ** 2)
    crossings = np.sqrt(2 * np.pi) * bandwidth * threshold * np.exp(-(threshold**2) / 2)
    # A trigger is the loudest for a second on each side.
    expected = -np.expm1(-2 * crossings).sum() / 2 * abs(whitened.live_segments("H1"))
    assert len(fast) == pytest.approx(expected, rel=0.08)
    # Being a peak in time takes one degree of freedom.
    assert np.mean(fast.reduced_chisq) == pytest.approx(29 / 30, abs=0.025)

    # One noise peak rings many templates, so the scatter is taken from the counts themselves.
    seconds, length = fast.gps - start, end - start
    by_chunk = np.bincount((seconds // 2).astype(int)).reshape(-1, length // 2)
    parts = np.split(by_chunk, [1, *range(16, 128, 16), 127], axis=1)
    assert stats.f_oneway(*map(np.ravel, parts)).pvalue > 1e-3
    in_blocks = seconds[seconds % length < 255]
    quarters = (in_blocks // length * 255 + in_blocks % length) * 4
    by_block = np.bincount(quarters.astype(int)).reshape(-1, 12)
    assert stats.f_oneway(*by_block.T).pvalue > 1e-3
