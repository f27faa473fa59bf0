"""What goes into a store comes out of it."""

import pickle
import shutil

import dask
import numpy as np
import pytest
import xarray
from gwpy.timeseries import StateVector, TimeSeries, TimeSeriesDict
from numpy.testing import assert_array_equal

from gwdask.pipeline.data.ingest import ingest, open_strain
from gwdask.strain.segments import science_segments

T = 1_200_000_000


@pytest.mark.parametrize(
    ("name", "detector", "layout"),
    [
        ("events/GW150914/L-L1_LOSC_4_V2-1126259446-32.hdf5", "L1", "hdf5.gwosc"),
        ("formats/strain/H-H1_LOSC_16_V1-1126259446-32.hdf5", "H1", "hdf5.gwosc"),
        ("events/GW170814/V-V1_EXCERPT-1186741842-23.hdf5", "V1", "hdf5"),
        ("noise/L1-1187008882-128.hdf5", "L1", "hdf5"),
    ],
)
def test_real_files_read_as_gwpy_reads_them(client, real_data, tmp_path, name, detector, layout):
    expected = TimeSeries.read(real_data / name, format=layout)
    start, end = map(int, expected.span)
    store = ingest(client, [real_data / name], tmp_path / "store", chunk_seconds=10)
    assert store.detectors == (detector,)
    assert store.sample_rate(detector) == expected.sample_rate.value
    assert_array_equal(store.read(detector, start, end), expected.value)
    assert science_segments(store, detector, "CBC") == [(start, end)]
    assert not store.simulated
    assert len(store.signals["gps"]) == 0


def test_gaps_rates_and_precisions(client, tmp_path, noise, write_gwpy, write_gwosc):
    early, late, virgo = noise(5), noise(4, seed=1), noise(6, 4096).astype(np.float32)
    write_gwosc(tmp_path / "in/a.hdf5", early, T)
    write_gwpy(tmp_path / "in/b.hdf5", late, T + 9)
    write_gwpy(tmp_path / "in/c.hdf5", virgo, T + 1, 4096, "V1:Hrec_hoft")
    store = pickle.loads(pickle.dumps(ingest(client, [tmp_path / "in"], tmp_path / "store", 3)))

    gap = np.full(1024, np.nan)
    expected = np.concatenate([gap, early, *[gap] * 4, late, gap])
    assert_array_equal(store.read("H1", T - 1, T + 14), expected)
    assert np.isnan(store.read("V1", T + 100, T + 101)).all()
    assert_array_equal(store.read("V1", T + 1, T + 7), virgo)
    assert np.mean(store.read("V1", T + 1, T + 7) ** 2) / 1e-42 == pytest.approx(1, rel=0.03)
    assert science_segments(store, "H1", "CBC") == [(T, T + 5), (T + 9, T + 13)]


def test_fingerprint_follows_the_content_alone(client, tmp_path, noise, write_gwpy, write_gwosc):
    def fingerprint(*paths, chunk_seconds=128):
        return ingest(client, paths, tmp_path / "store", chunk_seconds).fingerprint

    samples = noise(12)
    whole = write_gwosc(tmp_path / "whole.hdf5", samples, T)
    first = write_gwpy(tmp_path / "first.hdf5", samples[:7000], T)
    second = write_gwpy(tmp_path / "second.hdf5", samples[5632:], T + 5.5)
    rounded = write_gwpy(tmp_path / "rounded.hdf5", samples.astype(np.float32), T)
    reference = fingerprint(whole)
    assert fingerprint(second, first, chunk_seconds=5) == reference
    assert fingerprint(rounded, first, whole, whole, chunk_seconds=1) == reference
    assert fingerprint(tmp_path / "store", second) == reference

    changed = samples.copy()
    changed[4321] *= 1 + 1e-15
    others = [
        write_gwosc(tmp_path / "sample.hdf5", changed, T),
        write_gwosc(tmp_path / "mask.hdf5", samples, T, fails={"BURST_CAT2": [3]}),
        write_gwosc(tmp_path / "time.hdf5", samples, T + 1),
        write_gwosc(tmp_path / "site.hdf5", samples, T, detector="L1"),
    ]
    assert len({reference, *map(fingerprint, others)}) == 5


def test_parts_share_no_chunk(client, tmp_path, noise, write_gwpy):
    samples = noise(600, 16384).astype(np.float32)
    path = write_gwpy(tmp_path / "long.hdf5", samples, T, 16384)
    store = ingest(client, [path], tmp_path / "store", chunk_seconds=70)
    assert_array_equal(store.read("H1", T, T + 600), samples)


def test_start_between_samples_is_rounded_and_told(client, tmp_path, noise, write_gwpy, capsys):
    samples = noise(4)
    store = ingest(client, [write_gwpy(tmp_path / "a.h5", samples, T + 0.3)], tmp_path / "store")
    assert_array_equal(store.read("H1", T, T + 5)[307 : 307 + 4096], samples)
    assert science_segments(store, "H1", "CBC") == [(T + 1, T + 4)]
    assert "by 195 µs" in capsys.readouterr().err


def test_years_between_data_cost_nothing(client, tmp_path, noise, write_gwpy):
    paths = [
        write_gwpy(tmp_path / "a.h5", noise(32), T),
        write_gwpy(tmp_path / "b.h5", noise(32), T + 10**8, name="L1:STRAIN"),
    ]
    store = ingest(client, paths, tmp_path / "store")
    size = sum(path.stat().st_size for path in store.path.rglob("*") if path.is_file())
    assert size < 1.05 * 64 * 1024 * 8
    assert store.dataset().sizes["gps"] == 64
    assert science_segments(store, "L1", "BURST") == [(T + 10**8, T + 10**8 + 32)]


def test_dataset_is_lazy_and_labelled(client, tmp_path, noise, write_gwosc):
    samples = noise(8).astype(np.float32)
    samples[1500] = np.nan
    fails = {"CBC_CAT2": [4], "NO_BURST_HW_INJ": [6]}
    store = ingest(
        client, [write_gwosc(tmp_path / "a", samples, T, fails=fails)], tmp_path / "s", 3
    )

    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        dataset = store.dataset()
    assert all(variable.chunks for variable in dataset.data_vars.values())
    assert dataset["strain_H1"].dtype == np.float64
    assert_array_equal(dataset["strain_H1"].sel(gps=T + 2), samples[2048:3072])
    masks = dataset.sel(detector="H1")
    assert masks["valid"].values.tolist() == [True, False, *[True] * 6]
    assert masks["quality"].values.tolist() == [127] * 4 + [123] + [127] * 3
    assert masks["injections"].values.tolist() == [31] * 6 + [29, 31]
    plain = xarray.open_zarr(store.path, consolidated=False)
    assert_array_equal(plain["strain_H1"].values.ravel(), samples)


def test_several_channels_in_one_file(client, tmp_path, noise):
    names = ["H1:GDS-CALIB_STRAIN", "L1", "V1:Hrec_hoft_16384Hz", "H1:PEM-MAINS"]
    channels = {name: noise(3, seed=seed) for seed, name in enumerate(names)}
    series = {
        name: TimeSeries(x, t0=T, sample_rate=1024, name=name) for name, x in channels.items()
    }
    TimeSeriesDict(series).write(tmp_path / "all.h5")
    StateVector([1, 1, 1], t0=T, sample_rate=1, name="H1:STATE").write(
        tmp_path / "all.h5", append=True
    )
    store = ingest(client, [tmp_path / "all.h5"], tmp_path / "store")
    assert store.detectors == ("H1", "L1", "V1")
    for name in names[:3]:
        assert_array_equal(store.read(name[:2], T, T + 3), channels[name])


def test_untidy_folder_equals_its_files(client, tmp_path, noise, write_gwosc, capsys):
    folder = tmp_path / "my data"
    files = [
        write_gwosc(folder / f"H-H1_GWOSC-{T}-3.hdf5", noise(3), T),
        write_gwosc(folder / "L1" / "download (1)", noise(3, seed=1), T, detector="L1"),
    ]
    for name, content in {
        "README.txt": b"Notes",
        ".DS_Store": b"\0\0\0\1Bud1",
        f"._H-H1_GWOSC-{T}-3.hdf5": b"\0\5\26\7",
        f"H-H1_GWOSC-{T}-3.hdf5.md5": b"0123",
        f"H-H1_GWOSC-{T}-3.hdf5.sha256.txt": b"0123",
        f"H-H1_GWOSC-{T}-3.gwf": b"IGWD\0 the same data",
        "empty": b"",
    }.items():
        (folder / name).write_bytes(content)
    (folder / "loop").symlink_to(folder)
    StateVector([1], t0=T, sample_rate=1, name="H1:STATE").write(folder / "state.h5")
    clean = ingest(client, files, folder / "store")
    assert ingest(client, [folder], tmp_path / "store").fingerprint == clean.fingerprint
    assert "state.h5: it holds no strain" in capsys.readouterr().err


def test_open_strain_reuses_what_it_can(client, tmp_path, noise, write_gwpy, snapshot):
    scratch = tmp_path / "scratch"
    path = write_gwpy(tmp_path / "a.h5", noise(3), T)
    first = open_strain(client, [path], scratch)
    written = (first.path / "zarr.json").stat().st_mtime_ns
    assert open_strain(client, [str(path), path], scratch).path == first.path
    assert (first.path / "zarr.json").stat().st_mtime_ns == written

    assert open_strain(client, [first.path], tmp_path / "unused").path == first.path
    assert not (tmp_path / "unused").exists()

    write_gwpy(path, noise(3, seed=1), T)
    assert_array_equal(open_strain(client, [path], scratch).read("H1", T, T + 3), noise(3, seed=1))

    moved, before = shutil.copytree(first.path, tmp_path / "moved"), snapshot(first.path)
    other = write_gwpy(tmp_path / "b.h5", noise(3), T, name="K1:STRAIN")
    both = open_strain(client, [other, first.path, moved], scratch)
    assert both.detectors == ("H1", "K1")
    assert_array_equal(both.read("H1", T, T + 3), noise(3))
    assert snapshot(first.path) == before
