"""One stretch of strain in every format that is read."""

import gzip
import shutil

import numpy as np
import pytest
from gwpy.timeseries import TimeSeries, TimeSeriesDict

import gwdask
from gwdask import InputError
from gwdask.pipeline.data.ingest import check_sources
from gwdask.strain.segments import excluded_segments

T = 1_200_000_000
HEADER = f"""# Gravitational wave strain for GW000000_R1 for L1 (see the archive)
# This file has 1024 samples per second
# starting GPS {T} duration 4
"""


@pytest.fixture
def samples(noise):
    return noise(4)


@pytest.fixture
def ingest(client, tmp_path_factory):
    def into_store(strain, **options):
        return gwdask.ingest(strain, tmp_path_factory.mktemp("store"), client=client, **options)

    return into_store


def series(values, start=T, name="L1:GDS-CALIB_STRAIN", rate=1024):
    return TimeSeries(values, t0=start, sample_rate=rate, name=name, channel=name)


def frame(path, *channels):
    TimeSeriesDict({own.name: own for own in channels}).write(str(path), format="gwf")
    return path


def lines(samples, form="{1!r}"):
    return "".join(form.format(T + n / 1024, own) + "\n" for n, own in enumerate(samples.tolist()))


def test_frames_in_any_order_overlapping_or_through_a_cache(samples, ingest, tmp_path):
    late = frame(tmp_path / "a b.gwf", series(samples[1024:], T + 1))
    early = frame(tmp_path / "c.gwf", series(samples[:2048]), series(samples[:2048], name="L1:AUX"))
    (cache := tmp_path / "frames.lcf").write_text(
        f"\ufeffL L1_X {T + 1} 3 {late.as_uri()}\r\n\r\nL L1_X {T} 2 c.gwf\r\n"
    )
    for given in ([late, early, late], cache, tmp_path):
        np.testing.assert_array_equal(ingest(given).read("L1", T, T + 4), samples)
    early.unlink()
    with pytest.raises(InputError, match=r"lists .*c.gwf, which is not a file"):
        check_sources([cache])


@pytest.mark.parametrize("name", ["both.gwf", "both.h5"])
def test_a_channel_is_chosen_where_there_are_several(samples, ingest, tmp_path, name):
    both = [series(samples), series(2 * samples, name="L1:GDS-CALIB_STRAIN_CLEAN")]
    TimeSeriesDict({own.name: own for own in both}).write(str(path := tmp_path / name))
    with pytest.raises(InputError, match=r"--channel"):
        ingest(path)
    chosen = ingest(path, channels="l1:gds-calib_strain_clean")
    np.testing.assert_array_equal(chosen.read("L1", T, T + 4), 2 * samples)
    with pytest.raises(InputError, match="asked for"):
        ingest(path, channels=["L1:TYPO"])
    with pytest.raises(InputError, match="begin with its detector"):
        ingest(path, channels="GDS-CALIB_STRAIN_CLEAN")


def test_gwoscs_masks_are_read_from_frames(samples, ingest, tmp_path):
    quality = series(np.array([127, 127 - 2, 127, 127 - 32], "i4"), name="L1:LOSC-DQMASK", rate=1)
    injections = series(np.array([31, 31, 30, 23], "i4"), name="L1:LOSC-INJMASK", rate=1)
    store = ingest(
        frame(tmp_path / "a.gwf", series(samples, name="L1:LOSC-STRAIN"), quality, injections)
    )
    assert excluded_segments(store, "L1", "CBC") == {
        "fails CBC category 1": [(T + 1, T + 2)],
        "hardware injection": [(T + 2, T + 3)],
    }
    assert excluded_segments(store, "L1", "BURST")["fails BURST category 2"] == [(T + 3, T + 4)]


@pytest.mark.parametrize(
    ("name", "head", "form"),
    [
        ("download.txt", HEADER, "{1!r}"),
        ("download.txt.gz", HEADER, "{1:.16e}"),
        (f"L-L1_MINE-{T}-4.txt", "", "{1!r}\r"),
        ("l1.csv", "\ufefftime,strain\r\n\r\n", '{0!r},"{1!r}"\r'),
        ("l1 strain.dat", "# mine\n", "{0:.6f}\t{1!r}"),
    ],
)
def test_text_as_it_is_saved(samples, ingest, tmp_path, name, head, form):
    content = (head + lines(samples, form)).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    np.testing.assert_array_equal(ingest(tmp_path / name).read("L1", T, T + 4), samples)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda own: HEADER + lines(own[:-5]), "header promises 4,096"),
        (lambda own: lines(own), "does not say when"),
        (lambda own: lines(own, "{0:.5e} {1!r}"), "sampled at|evenly"),
        (
            lambda own: lines(own, "{0!r};{1!r}").replace(".", ","),
            "decimal points|sampled at|evenly",
        ),
        (lambda own: HEADER + lines(own).replace("\n", "\noops\n", 1), "oops"),
        (lambda own: HEADER + lines(own * 1e21), "unwhitened"),
    ],
)
def test_text_that_cannot_be_trusted(samples, tmp_path, text, cause):
    (path := tmp_path / "L1.txt").write_text(text(samples))
    with pytest.raises(InputError, match=cause):
        check_sources([path])


def test_text_that_lacks_a_row_is_not_stretched(noise, tmp_path):
    np.savetxt(path := tmp_path / f"L-L1_MINE-{T}-16.txt", noise(16)[1:])
    with pytest.raises(InputError, match="too few or many for 16 s"):
        check_sources([path])


def test_gwpys_objects(samples, ingest):
    halves = [series(samples[2048:], T + 2), series(samples[:2048])]
    for given in (series(samples), halves, {"l1": series(samples, name="Strain")}):
        np.testing.assert_array_equal(ingest(given).read("L1", T, T + 4), samples)
    with pytest.raises(InputError, match="which detector"):
        ingest(series(samples, name="Strain"))
    with pytest.raises(InputError, match="must be a path"):
        ingest(samples)


def test_real_frames_and_text_equal_the_hdf5_files(real_data, ingest, tmp_path):
    folder = real_data / "formats/strain"
    from_frames = ingest(folder.glob("*.gwf"))
    assert from_frames.fingerprint == ingest(real_data / "events/GW150914").fingerprint
    (text,) = folder.glob("*.txt")
    virgo = ingest(shutil.copy(text, tmp_path / "download")).read("V1", 1186741846, 1186741878)
    np.testing.assert_array_equal(virgo, np.loadtxt(text))
