import pickle

import numpy as np
import pyarrow.parquet
import pytest

from gwdask.config.conditioning import ConditioningSettings
from gwdask.config.qtransform import QTransformSettings
from gwdask.pipeline.data import qtransform
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.ingest import ingest
from gwdask.pipeline.data.qtransform import chunk_q_triggers, find_q_triggers
from tests.conditioning.oracle import RATE, noise, sine_gaussian
from tests.pipeline.data.test_condition import GPS, write_gwosc

SETTINGS = QTransformSettings()


def whiten(client, paths, folder, **settings):
    store = ingest(client, paths, folder / "strain")
    return condition(client, store, ConditioningSettings(**settings), "CBC", 20.0, folder)


@pytest.fixture(scope="module")
def whitened(client, tmp_path_factory):
    """H1 has glitches where two chunks meet, under a gate and under a veto. L1 has 24 s."""
    folder = tmp_path_factory.mktemp("whitened")
    long, short = noise()[: 196 * RATE].copy(), noise()[-24 * RATE :] + sine_gaussian(24, 12, 20)
    for time, snr in [(66, 30), (90, 3000), (102, 30), (150, 15)]:
        long += sine_gaussian(196, time, snr, 150, 0.01)
    files = [
        write_gwosc(folder, "H1", long, [("CBC_CAT2", 100, 105)]),
        write_gwosc(folder, "L1", short),
    ]
    return whiten(client, files, folder, chunk_duration=64)


def test_stored_clusters_are_read_back_by_time(client, whitened, tmp_path, monkeypatch):
    monkeypatch.setattr(qtransform, "_CHUNKS_IN_TASK", 1)
    found = pickle.loads(pickle.dumps(find_q_triggers(client, whitened, SETTINGS, tmp_path, True)))
    for detector, times, snrs in [("H1", [66, 150], [30, 15]), ("L1", [12], [20])]:
        clusters = found.read(detector, 0, 2e9)
        direct = chunk_q_triggers(whitened, detector, GPS, GPS + 200, SETTINGS)
        np.testing.assert_equal(clusters, direct)
        loud = clusters["snr"] > 6.5
        assert clusters["gps"][loud] - GPS == pytest.approx(times, abs=0.005)
        assert clusters["snr"][loud] == pytest.approx(snrs, rel=0.2)

    times = found.read("H1", 0, 2e9)["gps"]
    assert found.read("H1", times[1], times[-1])["gps"].tolist() == times[1:-1].tolist()
    assert not len(found.read("V1", 0, 2e9)["snr"]) and not len(found.read("H1", 0, 1)["snr"])
    table = pyarrow.parquet.read_table(tmp_path)
    assert len(table) == len(found) and table.schema.metadata[b"gwdask_data"] == b"simulated"


def test_work_is_redone_only_for_other_settings(client, whitened, tmp_path):
    first = find_q_triggers(client, whitened, SETTINGS, tmp_path, False)
    spent = first.stage.cpu_seconds()
    assert find_q_triggers(client, whitened, SETTINGS, tmp_path, False) == first
    assert first.stage.cpu_seconds() == spent
    strict = find_q_triggers(
        client, whitened, QTransformSettings(snr_threshold=25), tmp_path, False
    )
    assert len(strict) == len(pyarrow.parquet.read_table(tmp_path)) == 1


@pytest.mark.parametrize(
    "event, detector, times",
    [
        ("GW190514_065416", "H1", [1241852049.1]),
        ("GW190514_065416", "L1", [1241852049.7, 1241852052.7]),
        ("GW191230_180458", "H1", [1261764306.8]),
        ("GW150914", "H1", [1126259462.42]),
    ],
)
def test_real_transients_are_the_loudest_clusters(
    client, real_data, tmp_path, event, detector, times
):
    paths = list((real_data / "events" / event).glob(f"*-{detector}_*"))
    whitened = whiten(client, paths, tmp_path, gate_snr=None)
    found = chunk_q_triggers(whitened, detector, 0, 2 * GPS, SETTINGS)
    loudest = np.sort(np.argsort(found["snr"])[-len(times) :])
    start, end = found["start"][loudest], found["end"][loudest]
    # The times are rounded. Those of L1 are arches of scattered light, each two seconds long.
    assert ((start - 0.05 < times) & (times < end + 0.05) & (end - start < 4)).all()
    assert found["gps"][loudest] == pytest.approx(times, rel=0, abs=0.4)
    assert found["snr"][loudest].min() > 7
