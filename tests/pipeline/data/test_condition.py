import csv
import json
import pickle
import shutil
from dataclasses import replace
from itertools import pairwise

import h5py
import numpy as np
import pytest
from igwn_segments import segment
from scipy import fft
from scipy.ndimage import maximum_filter1d

from gwdask.config.conditioning import ConditioningSettings
from gwdask.errors import InputError
from gwdask.pipeline.data.condition import analysable_segments, condition
from gwdask.pipeline.data.ingest import ingest
from tests.conditioning.oracle import RATE, matched_filter, noise, sine_gaussian, template

GPS = 1_200_000_000
SETTINGS = ConditioningSettings(chunk_duration=64)
QUALITY = ["DATA", "CBC_CAT1", "CBC_CAT2", "CBC_CAT3", "BURST_CAT1", "BURST_CAT2", "BURST_CAT3"]


def write_gwosc(folder, detector, strain, failing=()):
    """A GWOSC file; `failing` holds (flag, first second, last second)."""
    seconds = len(strain) // RATE
    quality = np.full(seconds, 127, np.uint32)
    for flag, first, last in failing:
        quality[first:last] -= 1 << QUALITY.index(flag)
    path = folder / f"{detector[0]}-{detector}_TEST-{GPS}-{seconds}.hdf5"
    with h5py.File(path, "w") as file:
        file["meta/Detector"] = detector
        file["strain/Strain"] = strain
        file["strain/Strain"].attrs.update(Xstart=GPS, Xspacing=1 / RATE)
        file["quality/simple/DQmask"] = quality
        file["quality/simple/DQmask"].attrs.update(Xstart=GPS, Xspacing=1.0)
        file["quality/simple/DQShortnames"] = np.array(QUALITY, "S")
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """H1 has a gap, a short segment, a veto and a glitch where two chunks meet. L1 is too short."""
    folder = tmp_path_factory.mktemp("files")
    strain = noise()[: 300 * RATE] + sine_gaussian(300, 66, 2000)
    strain[196 * RATE : 200 * RATE] = np.nan
    failing = [("CBC_CAT1", 210, 220), ("BURST_CAT1", 210, 220), ("CBC_CAT2", 100, 105)]
    return [
        write_gwosc(folder, "H1", strain, failing),
        write_gwosc(folder, "L1", noise()[-10 * RATE :]),
    ]


@pytest.fixture(scope="module")
def store(client, files, tmp_path_factory):
    return ingest(client, files, tmp_path_factory.mktemp("store") / "strain")


@pytest.fixture(scope="module")
def whitened(client, store, tmp_path_factory):
    return condition(client, store, SETTINGS, "CBC", 20.0, tmp_path_factory.mktemp("whitened"))


def test_every_second_is_live_or_dropped_for_a_reason(store, whitened):
    assert whitened.detectors == ["H1"]
    assert whitened.dropped("L1") == {"segment shorter than 16 s": 10}
    dropped = whitened.dropped("H1")
    assert abs(whitened.live_segments("H1")) + sum(dropped.values()) == 300
    gated = dropped.pop("gated")
    assert dropped == {
        "missing data": 4,
        "fails CBC category 1": 10,
        "fails CBC category 2": 5,
        "segment shorter than 16 s": 10,
        "segment edge": 8,
    }
    promised = analysable_segments(store, SETTINGS, "CBC")
    assert list(promised) == ["H1"]
    assert abs(promised["H1"] ^ whitened.live_segments("H1")) == gated


def test_chunks_tile_the_segments_and_reads_may_span_them(whitened):
    spans = [*pairwise([2, 66, 130, 194]), *pairwise([222, 260, 298])]
    assert whitened.chunks("H1") == [(GPS + start, GPS + end) for start, end in spans]
    whole = whitened.read("H1", GPS - 5, GPS + 305).reshape(-1, RATE)
    assert whole.dtype == np.float32
    np.testing.assert_array_equal(np.flatnonzero(whole.any(axis=1)) - 5, np.r_[2:194, 222:298])
    for start, end in [(0, 3), (60, 140), (66, 130), (190, 230), (200, 210), (7, 7)]:
        part = whitened.read("H1", GPS + start, GPS + end)
        np.testing.assert_array_equal(part, whole[start + 5 : end + 5].ravel())


def test_a_glitch_between_two_chunks_is_one_gate(whitened):
    gates = whitened.gates()
    assert gates["detector"].tolist() == ["H1"]
    assert gates["gps"][0] == pytest.approx(GPS + 66, abs=0.005)
    assert GPS + 65.5 < gates["start"][0] < GPS + 66 < gates["end"][0] < GPS + 66.5
    assert GPS + 66.0 not in whitened.live_segments("H1")
    around = whitened.read("H1", GPS + 58, GPS + 74)
    snr = matched_filter(around, whitened.response("H1", GPS + 66, 16), template(35, 30, 16))
    assert np.abs(snr).max() < 6


def test_the_response_is_what_was_applied(store, whitened):
    start, end = whitened.chunks("H1")[2]
    spectrum = fft.rfft(store.read("H1", start - 3, end + 2))
    response = whitened.response("H1", start, end - start + 5)
    expected = fft.irfft(spectrum * response)[3 * RATE : -2 * RATE] * np.sqrt(2 / RATE)
    np.testing.assert_allclose(whitened.read("H1", start, end), expected, rtol=5e-4, atol=1e-4)


def test_stored_samples_keep_their_energy_and_the_loudest_stay_finite(whitened, tmp_path):
    copy = replace(whitened, stage=replace(whitened.stage, folder=tmp_path))
    shutil.copy(whitened.stage.folder / "CBC.json", tmp_path)
    start, end = whitened.chunks("H1")[0]
    series = np.random.default_rng(0).standard_normal((end - start) * RATE)
    series[:2] = 1e9, -1e9
    copy.write_chunk("H1", start, series, np.ones(1))
    stored = copy.read("H1", start, end)
    assert stored[:2].tolist() == [65_504, -65_504]
    assert np.std(stored[2:] - series[2:]) < 2.2e-4


def test_the_handle_is_small_and_works_on_a_worker(client, whitened):
    assert len(pickle.dumps(whitened)) < 1000
    remote = client.submit(whitened.read, "H1", GPS + 10, GPS + 12).result()
    np.testing.assert_array_equal(remote, whitened.read("H1", GPS + 10, GPS + 12))


def test_chunking_order_and_interruption_change_nothing(client, files, whitened, tmp_path):
    store = ingest(client, files[::-1], tmp_path / "strain", chunk_seconds=37)
    first = condition(client, store, SETTINGS, "CBC", 20.0, tmp_path)
    for part in first.stage.folder.rglob(f"*{GPS + 66}.*"):
        part.unlink()
    again = condition(client, store, SETTINGS, "CBC", 20.0, tmp_path)
    np.testing.assert_array_equal(*(w.read("H1", GPS, GPS + 300) for w in (again, whitened)))
    assert again.live_segments("H1") == whitened.live_segments("H1")


def test_searches_share_whitened_strain_but_not_vetoes(client, store, whitened):
    parent, spent = whitened.stage.folder.parent, whitened.stage.cpu_seconds()
    burst = condition(client, store, SETTINGS, "BURST", 20.0, parent)
    assert (burst.stage, burst.stage.cpu_seconds()) == (whitened.stage, spent)
    assert burst.live_segments("H1") - whitened.live_segments("H1") == [
        segment(GPS + 100, GPS + 105)
    ]
    assert condition(client, store, SETTINGS, "CBC", 10.0, parent).stage != whitened.stage


def test_too_little_data_is_refused_with_its_gps_range(client, files, tmp_path):
    store = ingest(client, files[1:], tmp_path / "strain")
    with pytest.raises(InputError, match=f"L1: segment shorter than 16 s .*{GPS}-{GPS + 10}"):
        analysable_segments(store, SETTINGS, "CBC")


@pytest.mark.parametrize("f_low", [0.0, 900.0])
def test_a_lowest_frequency_out_of_range_is_refused(client, store, tmp_path, f_low):
    with pytest.raises(InputError, match="lowest frequency"):
        condition(client, store, SETTINGS, "CBC", f_low, tmp_path)
    assert not list(tmp_path.iterdir())


def test_damaged_and_newer_output_is_refused(client, store, tmp_path):
    output = condition(client, store, SETTINGS, "CBC", 20.0, tmp_path)
    index = output.stage.folder / "CBC.json"
    content = index.read_text()
    index.write_text(json.dumps(json.loads(content) | {"version": 99}))
    with pytest.raises(InputError, match="newer"):
        output.chunks("H1")
    index.write_text(content)
    (output.stage.folder / "H1" / f"{GPS + 2}.f16").write_bytes(bytes(100))
    with pytest.raises(EOFError, match="cut short"):
        output.read("H1", GPS, GPS + 10)


def whitened_event(client, real_data, event, folder):
    store = ingest(client, [real_data / "events" / event], folder / "strain")
    return condition(client, store, ConditioningSettings(), "CBC", 20.0, folder)


def event_snrs(whitened, detector, start, waveforms):
    """|SNR| by template and time, in the 16 s from `start`."""
    strain = whitened.read(detector, start, start + 16)
    response = whitened.response(detector, whitened.chunks(detector)[0][0], 16)
    return np.abs([matched_filter(strain, response, waveform) for waveform in waveforms])


@pytest.mark.parametrize("event", ["GW150914", "GW170814", "GW190521_074359", "GW191230_180458"])
def test_real_events_have_the_snr_that_pycbc_finds(client, real_data, tmp_path, event):
    with (real_data / "events/expected.csv").open() as table:
        row = next(row for row in csv.DictReader(table) if row["event"] == event)
    whitened = whitened_event(client, real_data, event, tmp_path)
    assert not len(whitened.gates()["gps"])
    assert all(float(row["gps"]) in whitened.live_segments(name) for name in ("H1", "L1"))

    masses = float(row["catalogue_chirp_mass"]) * 2**0.2 * np.geomspace(0.85, 1.15, 15)
    waveforms = [template(m, m, 16, spin, 480) for m in masses for spin in (-0.2, -0.1, 0, 0.1)]
    start = int(float(row["gps"])) - 12
    hanford, livingston = (
        event_snrs(whitened, name, start, waveforms)[:, 12 * RATE : 13 * RATE]
        for name in ("H1", "L1")
    )
    network = np.hypot(hanford, maximum_filter1d(livingston, 51)).max()
    expected = np.hypot(float(row["pycbc_snr_H1"]), float(row["pycbc_snr_L1"]))
    assert 0.97 < network / expected < 1.05


def test_the_real_glitch_before_gw190514_is_gated_without_ringing(client, real_data, tmp_path):
    whitened = whitened_event(client, real_data, "GW190514_065416", tmp_path)
    gates = whitened.gates()
    assert gates["detector"].tolist() == ["H1"]
    assert gates["gps"][0] == pytest.approx(1241852049.1, abs=0.05)
    assert whitened.dropped("H1")["gated"] < 1.5
    waveforms = [template(mass, mass, 16) for mass in (7, 15, 30, 60, 120, 200)]
    assert event_snrs(whitened, "H1", 1241852041, waveforms).max() < 5.5


def test_what_is_very_loud_in_two_detectors_at_once_is_not_gated(client, tmp_path):
    strains = {
        "H1": noise()[: 200 * RATE] + sine_gaussian(200, 30, 600) + sine_gaussian(200, 160, 600),
        "L1": noise()[-200 * RATE :] + sine_gaussian(200, 30.008, 600),
    }
    files = [write_gwosc(tmp_path, name, strain) for name, strain in strains.items()]
    store = ingest(client, files, tmp_path / "strain")
    whitened = condition(client, store, SETTINGS, "CBC", 20, tmp_path / "whitened")
    assert whitened.gates()["gps"] == pytest.approx([GPS + 160], abs=0.05)
    for name in strains:
        energy = np.sum(whitened.read(name, GPS + 29, GPS + 31) ** 2) - 2 * RATE
        assert np.sqrt(energy) == pytest.approx(600, rel=0.1)
