"""Bad input is named, and harms nothing; interrupted work is resumed."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from filelock import FileLock
from gwpy.frequencyseries import FrequencySeries
from numpy.testing import assert_array_equal

from gwdask.errors import InputError
from gwdask.io.files import read_json, write_json
from gwdask.pipeline.data.ingest import check_sources, ingest
from gwdask.pipeline.storage.stage import Stage
from gwdask.strain.discovery import take_inventory
from gwdask.strain.segments import science_segments
from gwdask.strain.store import StrainStore

T = 1_200_000_000


def refusal(*paths):
    with pytest.raises(InputError) as error:
        check_sources(paths)
    assert "\n" not in str(error.value)
    assert all(path.name in str(error.value) for path in paths)
    return str(error.value)


@pytest.fixture
def good(tmp_path, noise, write_gwosc):
    return write_gwosc(tmp_path / "in/good.hdf5", noise(60), T)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.hdf5", b"", "is empty"),
        ("a.hdf5", b"<html>Not found</html>", "is not strain in HDF5"),
        ("a.gwf", b"IGWD\0\10", "truncated or damaged"),
        (f"V-V1_GWOSC-{T}-32.txt.gz", b"\x1f\x8b", "truncated or damaged"),
    ],
)
def test_other_formats_alone_or_beside_good_files(good, name, content, cause):
    path = good.with_name(name)
    path.write_bytes(content)
    assert cause in refusal(path)
    with pytest.raises(InputError, match=cause):
        check_sources([good.parent])


def test_missing_truncated_and_foreign(tmp_path, good):
    assert "does not exist" in refusal(tmp_path / "nowhere")
    (tmp_path / "nothing").mkdir()
    assert "holds no strain" in refusal(tmp_path / "nothing")
    FrequencySeries(np.ones(9), df=1 / 1024, name="H1:STRAIN").write(tmp_path / "asd.h5")
    assert "holds no strain" in refusal(tmp_path / "asd.h5")
    write_json(tmp_path / "other/zarr.json", {"attributes": {}})
    assert "not a strain store" in refusal(tmp_path / "other")
    with h5py.File(good, "r+") as file:
        del file["quality/simple/DQmask"]
        file["quality/simple/DQmask"] = np.ones(59, int)
    assert "does not cover the same 60 s" in refusal(good)
    good.write_bytes(good.read_bytes()[:100_000])
    assert "is truncated" in refusal(good)


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (np.full(40960, np.nan), {}, "all NaN"),
        (np.full(1024, np.nan), {}, "all NaN"),
        (np.zeros(40960), {}, "is flat"),
        (np.full(40960, 3e-21), {}, "is flat"),
        (np.arange(1000.0), {}, "too short"),
        (np.arange(4096.0), {"rate": 512}, "sampled at 512 Hz"),
        (np.arange(4096.0), {"rate": 20000}, "sampled at 20000 Hz"),
        (np.arange(4096.0), {"rate": 16000}, "sampled at 16000 Hz"),
        (np.arange(4096.0), {"name": "G1:STRAIN"}, "is from G1"),
        (np.arange(4096.0), {"name": "Strain"}, "which detector"),
        (np.arange(4096.0), {"start": -8}, "not a GPS time"),
    ],
)
def test_unusable_series(tmp_path, write_gwpy, samples, options, cause):
    assert cause in refusal(write_gwpy(tmp_path / "data.h5", samples, **{"start": T} | options))


@pytest.mark.parametrize(
    ("file_name", "options", "detector"),
    [
        ("L-L1_LOSC_4_V1-1126259446-32.h5", {}, "L1"),
        ("GW150914_h1.h5", {}, "H1"),
        ("v1.h5", {}, "V1"),
        ("H1.h5", {"channel": "K1:CAL-STRAIN"}, "K1"),
        ("strain_v1.h5", {}, None),
        ("GW150914_H1_V1.h5", {}, None),
        ("H1_L1.h5", {}, None),
    ],
)
def test_detector_is_never_guessed(tmp_path, noise, write_gwpy, file_name, options, detector):
    path = write_gwpy(tmp_path / file_name, noise(2), T, name="Strain", **options)
    if detector:
        assert list(take_inventory([path]).by_detector()) == [detector]
    else:
        assert "which detector" in refusal(path)


def test_flags_of_initial_ligo_are_not_taken_as_passed(tmp_path, noise, write_gwosc):
    path = write_gwosc(tmp_path / "s6.hdf5", noise(2), T, quality=["DATA", "CBCLOW_CAT1"])
    assert "initial LIGO" in refusal(path)


def test_one_detector_at_two_rates(tmp_path, good, noise, write_gwpy):
    assert "at 2048 Hz" in refusal(good, write_gwpy(tmp_path / "z.h5", noise(4), T + 99, 2048))


def test_late_faults_harm_nothing(client, tmp_path, good, noise, write_gwosc, snapshot):
    store = ingest(client, [good], tmp_path / "store")
    before = snapshot(store.path)
    conflicting = write_gwosc(tmp_path / "conflicting.hdf5", noise(9, seed=1), T + 50)
    corrupt = write_gwosc(tmp_path / "corrupt.hdf5", noise(60), T + 100)
    with h5py.File(corrupt) as file:
        offset = file["strain/Strain"].id.get_chunk_info(20).byte_offset
    with corrupt.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(500))

    for bad, cause in [
        (conflicting, f"conflicting.hdf5.* different H1 strain for GPS {T + 50}"),
        (corrupt, "corrupt.hdf5 is damaged"),
    ]:
        check_sources([good, bad])
        for out in (store.path, tmp_path / "new"):
            with pytest.raises(InputError, match=cause):
                ingest(client, [good, bad], out)
    assert snapshot(store.path) == before
    assert not (tmp_path / "new").exists()


def test_other_folders_and_files_are_left_alone(client, tmp_path, good, snapshot):
    write_json(tmp_path / "other/zarr.json", {"attributes": {}})
    before = snapshot(tmp_path)
    for out, cause in [
        (good.parent, "something other"),
        (tmp_path / "other", "something other"),
        (good, "is a file"),
        (good / "below", "Cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            ingest(client, [good], out)
    with pytest.raises(InputError, match="Chunks must last"):
        ingest(client, [good], tmp_path / "store", chunk_seconds=0)
    assert snapshot(tmp_path) == before


@pytest.mark.filterwarnings("ignore:Object at notes.txt")
def test_replacing_a_store(client, tmp_path, good, noise, write_gwosc):
    old = ingest(client, [good], tmp_path / "store")
    (old.path / "notes.txt").write_text("mine")
    new = ingest(client, [write_gwosc(tmp_path / "l.h5", noise(2), T, detector="L1")], old.path)
    assert [name for name in new.dataset() if "strain" in name] == ["strain_L1"]
    assert (old.path / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="replaced while it was in use"):
        pickle.loads(pickle.dumps(old)).read("L1", T, T + 1)


def test_two_writers(client, tmp_path, good):
    lock = FileLock(tmp_path / "store/.gwdask-draft/lock")
    with lock, pytest.raises(InputError, match="Another process"):
        ingest(client, [good], tmp_path / "store")


def test_newer_format_is_neither_read_nor_replaced(client, tmp_path, good):
    mark = ingest(client, [good], tmp_path / "store").path / "zarr.json"
    group = read_json(mark)
    group["attributes"]["format_version"] += 1
    write_json(mark, group)
    assert "Upgrade gwdask" in refusal(mark.parent)
    with pytest.raises(InputError, match="Upgrade gwdask"):
        ingest(client, [good], mark.parent)


@pytest.mark.parametrize("chunk", ["strain_H1/c.1.0", "quality/c/0/0"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"half")])
def test_damage_is_not_taken_for_a_gap(client, tmp_path, good, chunk, harm):
    store = ingest(client, [good], tmp_path / "store", chunk_seconds=20)
    harm(store.path / chunk)
    with pytest.raises(InputError, match="is damaged"):
        store.read("H1", *science_segments(store, "H1", "CBC")[0])


def test_resuming_keeps_finished_parts(client, tmp_path, good, noise, write_gwosc, monkeypatch):
    paths = [good, write_gwosc(tmp_path / "l.h5", noise(60, seed=1), T, detector="L1")]
    out, run = tmp_path / "store", Stage.run

    def run_one_part(stage, client, parts):
        run(stage, client, {"H1-0": parts["H1-0"]})
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Stage, "run", run_one_part)
        ingest(client, paths, out)
    with pytest.raises(InputError, match="is incomplete"):
        StrainStore(out)
    written = next(out.rglob("strain_H1/c.0.0")).stat().st_mtime_ns

    store = ingest(client, paths, out)
    assert (out / "strain_H1/c.0.0").stat().st_mtime_ns == written
    assert store.fingerprint == ingest(client, paths, tmp_path / "unbroken").fingerprint
    assert_array_equal(store.read("H1", T, T + 60), noise(60))


@pytest.mark.parametrize("renames", range(7))
def test_interrupted_swap_is_finished(client, tmp_path, good, noise, write_gwosc, renames):
    out = ingest(client, [good], tmp_path / "store").path
    paths = [out, write_gwosc(tmp_path / "later.h5", noise(5, seed=1), T + 60)]
    allowed, rename = iter(range(renames)), Path.rename

    def rename_until_killed(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return rename(path, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_until_killed)
        ingest(client, paths, out)
    strain = ingest(client, paths, out).read("H1", T, T + 65)
    assert_array_equal(strain, np.concatenate([noise(60), noise(5, seed=1)]))
