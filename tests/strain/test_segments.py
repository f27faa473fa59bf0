"""Segments against sets of seconds worked out one at a time."""

import numpy as np
import pytest
from gwpy.timeseries import StateVector
from hypothesis import given
from hypothesis import strategies as st

from gwdask.pipeline.data.ingest import ingest
from gwdask.strain.layout import Layout, merged_spans
from gwdask.strain.segments import excluded_segments, science_segments, veto_segments

T = 1_200_000_000


def seconds(segments):
    assert all(type(edge) is int for segment in segments for edge in segment)
    return sorted(second - T for start, end in segments for second in range(start, end))


@pytest.mark.parametrize("chunk_seconds", [1, 128])
def test_each_search_has_its_own_categories(client, tmp_path, noise, write_gwosc, chunk_seconds):
    samples = noise(30)
    samples[2 * 1024 + 5] = np.nan
    samples[3 * 1024 + 5] = np.inf
    samples[5 * 1024 + 900 : 7 * 1024 + 10] = 0
    samples[28 * 1024 : 28 * 1024 + 256] = 0  # A gate is not a dropout.
    fails = {
        "DATA": [9],
        "CBC_CAT1": [2, 11],
        "CBC_CAT2": [2, 11, 13],
        "BURST_CAT1": [15],
        "BURST_CAT2": [15, 17],
        "CBC_CAT3": [19],
        "NO_CBC_HW_INJ": [13, 21],
        "NO_BURST_HW_INJ": [22],
        "NO_DETCHAR_HW_INJ": [23],
        "NO_CW_HW_INJ": range(30),
        "NO_STOCH_HW_INJ": range(30),
    }
    # Bits are found by name, wherever they are.
    order = ["CW_CAT1", "BURST_CAT2", "CBC_CAT3", "CBC_CAT2", "BURST_CAT1", "DATA", "CBC_CAT1"]
    paths = [
        write_gwosc(tmp_path / "h.hdf5", samples, T, fails=fails, quality=order),
        write_gwosc(tmp_path / "l.hdf5", noise(40), T, detector="L1"),
    ]
    store = ingest(client, paths, tmp_path / "store", chunk_seconds)

    unusable = {2, 3, 5, 6, 7, 9}
    assert seconds(science_segments(store, "H1", "CBC")) == sorted({*range(30)} - unusable - {11})
    assert seconds(science_segments(store, "H1", "BURST")) == sorted({*range(30)} - unusable - {15})
    assert seconds(veto_segments(store, "H1", "CBC")) == [2, 11, 13, 21, 22, 23]
    assert seconds(veto_segments(store, "H1", "BURST")) == [13, 15, 17, 21, 22, 23]
    excluded = excluded_segments(store, "H1", "BURST")
    assert {reason: seconds(segments) for reason, segments in excluded.items()} == {
        "missing data": [2, 3, 9],
        "flat data": [5, 6, 7],
        "fails BURST category 1": [15],
        "hardware injection": [13, 21, 22, 23],
        "fails BURST category 2": [17],
    }
    assert excluded_segments(store, "L1", "CBC") == {}


def test_overlapping_files_fill_gaps_and_keep_vetoes(
    client, tmp_path, noise, write_gwosc, write_gwpy
):
    samples, holed = noise(8), noise(8)
    holed[2048:4096] = np.nan
    paths = [
        write_gwosc(tmp_path / "a.hdf5", holed, T, fails={"DATA": [2, 3], "CBC_CAT2": [2, 3, 6]}),
        write_gwpy(tmp_path / "b.hdf5", samples, T),
    ]
    store = ingest(client, paths, tmp_path / "store")
    assert science_segments(store, "H1", "CBC") == [(T, T + 8)]
    assert seconds(veto_segments(store, "H1", "CBC")) == [6]


def test_real_masks_are_gwpys(client, real_data, tmp_path):
    path = real_data / "events/GW151226/L-L1_LOSC_4_V2-1135136334-32.hdf5"
    dataset = ingest(client, [path], tmp_path / "store").dataset().sel(detector="L1")
    injections = {"path": "quality/injections", "value_dataset": "Injmask"}
    for name, where in [
        ("quality", {}),
        ("injections", injections | {"bits_dataset": "InjShortnames"}),
    ]:
        expected = StateVector.read(path, format="hdf5.gwosc", **where)
        assert dataset[name].values.tolist() == expected.value.tolist()


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9)), min_size=1, max_size=6),
    st.integers(-5, 75),
    st.integers(0, 40),
)
def test_rows_are_the_covered_seconds_in_order(pieces, start, length):
    spans = [(first, first + count) for first, count in pieces]
    layout = Layout(merged_spans(spans), {"H1": 1024})
    covered = sorted({second for span in spans for second in range(*span)})
    assert layout.gps().tolist() == covered
    found = layout.spans_of_rows(layout.row_at(start), layout.row_at(start + length))
    assert [second for span in found for second in range(*span)] == [
        second for second in covered if start <= second < start + length
    ]
