from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gwdask.config.load import load_config
from gwdask.config.qtransform import QTransformSettings
from gwdask.errors import InputError
from gwdask.pipeline.data.qtransform import chunk_q_triggers
from gwdask.qtransform.energies import REACH, TICKS
from gwdask.qtransform.tiling import place_rows
from gwdask.qtransform.triggers import find_clusters, merge_clusters
from tests.qtransform.reference import (
    GPS,
    RATE,
    Whitened,
    fast_energies,
    plain_clusters,
    sine_gaussian,
    white,
)

SETTINGS = QTransformSettings()


def triggers(whitened, start=0, end=10_000, settings=SETTINGS):
    found = chunk_q_triggers(whitened, "H1", GPS + start, GPS + end, settings)
    return found | {name: found[name] - GPS for name in ("gps", "start", "end")}


def loud(found, snr=7):
    return {name: values[found["snr"] > snr] for name, values in found.items()}


@pytest.mark.parametrize("snr", [10, 30, 100])
def test_sine_gaussians_come_back(snr):
    random = np.random.default_rng(snr)
    corners = list(product((30, 900), (4, 64)))
    drawn = np.exp(random.uniform(np.log([30, 4]), np.log([900, 64]), (28, 2)))
    frequency, q = np.vstack([corners, drawn]).T
    time = 8 * np.arange(32) + random.uniform(3.5, 4.5, 32)
    signals = [
        sine_gaussian(8, *shape, snr, random.uniform(0, 7))
        for shape in zip(time % 8, frequency, q, strict=True)
    ]
    # At 2048 Hz the band ends at 960 Hz, and moves the centre of what is left of a broad signal.
    power, bins = np.abs(np.fft.rfft(signals)) ** 2, np.fft.rfftfreq(8 * RATE, 1 / RATE)
    cut = frequency * (1 + 2 / q) > 960
    frequency = np.where(cut, power @ bins / power.sum(axis=1), frequency)

    found = triggers(Whitened(white(256, snr) + np.concatenate(signals), [(0, 256)]))
    peak = [np.argmax(found["snr"] * (np.abs(found["gps"] - one) < 2)) for one in time]
    found = {name: values[peak] for name, values in found.items()}
    assert ((found["start"] < time) & (time < found["end"])).all()
    # Noise moves the SNR by 1, and the loudest tile by a mismatch of about 1 / SNR² each way.
    assert (found["snr"] > np.sqrt(0.8) * snr - 3).all() and (found["snr"] < 1.03 * snr + 3).all()
    assert 0.93 < found["snr"].mean() / snr < 1.02
    allowed = SETTINGS.mismatch + 10 / snr**2
    assert ((2 * np.pi * frequency / q * (found["gps"] - time)) ** 2).max() < allowed
    assert ((2 + q**2) / 4 * np.log(found["frequency"] / frequency) ** 2).max() < allowed
    assert (np.log(found["q"] / q) ** 2 / 2)[~cut].max() < allowed


def test_clusters_are_those_of_every_loud_tile():
    series = white(40, 3) + sine_gaussian(40, 11, 60, 30, 40) + sine_gaussian(40, 25, 300, 5, 15)
    rows, tiles = place_rows(SETTINGS, 960.0), []
    for row, (energy, mean) in fast_energies(series, rows).items():
        snr = np.sqrt(np.maximum(2 * energy.astype(float) / mean - 2, 0))
        for index in np.flatnonzero(snr > 4).tolist():
            times = (index + np.array([-0.5, 0.5, 0])) / row.rate
            tiles.append((*times, snr[index], *row[:4]))
    names = ("start", "end", "gps", "snr", "q", "frequency", "f_start", "f_end", "tiles")
    expected = []
    for cluster in map(np.array, plain_clusters(tiles, 0.1)):
        least, most, peak = cluster.min(0), cluster.max(0), cluster[cluster[:, 3].argmax()]
        expected.append([least[0], most[1], *peak[2:6], least[6], most[7], len(cluster)])

    padded, live = np.pad(series, REACH * RATE, "wrap"), np.ones(40 * TICKS, bool)
    found = find_clusters(padded, RATE, live, rows, 4.0, 0.1)
    assert len(expected) > 30
    np.testing.assert_allclose(np.column_stack([found[name] for name in names]), expected, 1e-6)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 20)), max_size=20), st.integers(0, 20))
def test_merging_in_two_steps_is_merging_in_one(tiles, cut):
    start, length = np.array(tiles, float).reshape(-1, 2).T
    order = np.arange(len(start))
    pieces = {"start": start, "end": start + length, "snr": np.cos(order), "tiles": order**0}
    pieces |= {"f_start": length, "f_end": length}
    halves = [
        merge_clusters({name: values[part] for name, values in pieces.items()}, 3)
        for part in (slice(cut), slice(cut, None))
    ]
    joined = merge_clusters({name: np.append(*(h[name] for h in halves)) for name in pieces}, 3)
    np.testing.assert_equal(joined, merge_clusters(pieces, 3))
    plain = plain_clusters(zip(start, start + length, strict=True), 3)
    assert joined["tiles"].tolist() == list(map(len, plain))


@pytest.mark.parametrize("time", [63.7, 63.999, 64.0, 64.001, 64.2])
def test_a_cluster_at_the_edge_of_a_chunk_is_found_once_and_whole(time):
    series = white(128, 4) + sine_gaussian(128, time, 40, 40, 40)
    whole = loud(triggers(Whitened(series, [(0, 128)])))
    halves = Whitened(series, [(0, 64), (64, 128)])
    found = loud(triggers(halves))
    assert len(found["gps"]) == len(whole["gps"]) == 1
    assert found["start"] < 64 < found["end"]
    for name, tolerance in {"gps": 0.07, "start": 0.13, "end": 0.13, "snr": 3}.items():
        assert found[name] == pytest.approx(whole[name], abs=tolerance)
    apart = [triggers(halves, *span) for span in [(0, 20), (20, 64), (64, 128)]]
    for name, values in triggers(halves).items():
        np.testing.assert_equal(np.concatenate([part[name] for part in apart]), values)


def test_a_quiet_neighbour_across_the_edge_joins_the_cluster():
    series = white(128, 5) + sine_gaussian(128, 63.97, 500, 6, 9)
    series += sine_gaussian(128, 64.03, 200, 6, 20)
    halves = Whitened(series, [(0, 64), (64, 128)])
    assert not len(loud(triggers(halves, 0, 64))["gps"])
    found = loud(triggers(halves, 64, 128))
    assert found["start"] == pytest.approx([63.97], abs=0.005)


def test_gaps_gates_and_vetoes_neither_make_triggers_nor_change_the_snr():
    series = white(200, 6)
    series[20 * RATE : 70 * RATE] = 0
    for time in (10, 70.2, 90, 99.8, 110.2):
        series += sine_gaussian(200, time, 300, 11, 30)
    found = triggers(Whitened(series, [(0, 100), (110, 130)], dead=[(20, 70), (89, 91)]))
    assert loud(found, 6)["gps"] == pytest.approx([10, 70.2, 99.8, 110.2], abs=0.005)
    assert loud(found)["snr"] == pytest.approx(29, abs=3)
    assert len(found["gps"]) < 4 + 12


@pytest.mark.parametrize("seconds, count", [(12, 20), (256, 1)])
def test_noise_passes_the_threshold_as_often_as_it_should(seconds, count):
    spans = [(index * (seconds + 4), index * (seconds + 4) + seconds) for index in range(count)]
    settings = QTransformSettings(snr_threshold=4)
    found = triggers(Whitened(white(spans[-1][1], 7), spans), settings=settings)
    # A tile's energy is exponential, and an SNR of 4 is 9 times its mean.
    expected = np.exp(-9) * sum(row.rate for row in place_rows(settings, 960.0)) * count * seconds
    assert found["tiles"].sum() == pytest.approx(expected, rel=0.15)


def test_no_live_time_gives_an_empty_table_of_the_same_types():
    empty = triggers(Whitened(white(20), [(0, 20)], dead=[(0, 20)]))
    full = triggers(Whitened(white(20) + sine_gaussian(20, 9, 99, 9, 19), [(0, 20)]))
    assert not len(empty["gps"]) and len(full["gps"])
    assert [one.dtype for one in empty.values()] == [one.dtype for one in full.values()]


@pytest.mark.parametrize(
    "key, value, message",
    [("q_min", 100, "above q_max"), ("f_max", 10, "not below f_max"), ("mismatch", 0, "mismatch")],
)
def test_bad_settings_are_refused(key, value, message):
    with pytest.raises(InputError, match=message):
        load_config({}, {f"qtransform.{key}": value})
