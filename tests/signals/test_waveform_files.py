"""Injections whose waveforms come from files."""

import h5py
import lal
import lalsimulation
import numpy as np
import pytest
import scipy.fft

from gwdask.config.load import load_config
from gwdask.errors import InputError
from gwdask.pipeline.injections.plan import check_injections
from gwdask.signals.mergers import mergers_of, polarizations
from tests.signals.test_populations import draw

RATE = 2048
TIMES = np.arange(-0.25, 0.25, 1 / 3000)
PACKET = 1e-20 * np.exp(-((TIMES / 0.03) ** 2) + 2j * np.pi * 100 * TIMES)
MASSES = {"min_total_mass": 100, "max_total_mass": 200}


@pytest.fixture
def simulation(tmp_path):
    """A toy chirp with a higher mode, in the LVC format."""
    times = np.linspace(-1500, 100, 3000)
    omega = 0.02 + 0.2 / (1 + np.exp(-times / 30)) + 0.03 * np.exp(np.minimum(times, 0) / 400)
    orbit = np.cumsum(omega) * (times[1] - times[0])
    amplitude = 0.1 + 0.2 / np.cosh(times / 40)
    amplitude /= 1 + np.exp((times - 30) / 6)
    with h5py.File(tmp_path / "chirp.h5", "w") as file:
        file["Omega-vs-time/X"], file["Omega-vs-time/Y"] = times[:2800], omega[:2800]
        for degree, size in ((2, 1.0), (3, 0.2)):
            for sign in (1, -1):
                name = f"l{degree}_m{sign * degree}"
                file[f"amp_{name}/X"] = file[f"phase_{name}/X"] = times
                file[f"amp_{name}/Y"] = size * amplitude * sign**degree
                file[f"phase_{name}/Y"] = -sign * degree * orbit
        vectors = {"spin1": (0, 0, 0.3), "spin2": (0, 0, 0), "LNhat": (0, 0, 1), "nhat": (1, 0, 0)}
        for name, vector in vectors.items():
            file.attrs.update({name + a: float(x) for a, x in zip("xyz", vector, strict=True)})
        start = omega[0] / (np.pi * lal.MTSUN_SI)
        file.attrs.update(mass1=0.75, mass2=0.25, eta=0.1875, f_lower_at_1MSUN=start)
        file.attrs.update(Format=2, Lmax=3)
    return tmp_path / "chirp.h5"


def series_of(merger):
    """Plus and cross, with the merger at sample 0."""
    both = polarizations(merger, merger.seconds, RATE)
    return scipy.fft.irfft(both, merger.seconds * RATE) * RATE


def test_a_simulation_gives_what_lal_reads_from_it(simulation):
    table = draw({"name": "nr", "waveforms": [simulation], "max_distance": 900} | MASSES, 3)
    for merger in mergers_of(table):
        total = merger.mass1 + merger.mass2
        assert 100 <= total <= 200
        assert (merger.mass1 / total, merger.spin1z) == pytest.approx((0.75, 0.3))
        theirs = lalsimulation.SimInspiralNRWaveformGetHplusHcross(
            merger.phase, merger.inclination, 1 / RATE, merger.mass1 * lal.MSUN_SI,
            merger.mass2 * lal.MSUN_SI, merger.distance * 1e6 * lal.PC_SI, 1800 / total, -1,
            0, 0, 0.3, 0, 0, 0, str(simulation), None,
        )  # fmt: skip
        for ours, one in zip(series_of(merger), theirs, strict=True):
            times = float(one.epoch) + np.arange(one.data.length) / RATE
            again = np.interp(times, np.arange(len(ours)) / RATE, ours, period=merger.seconds)
            assert np.linalg.norm(again - one.data.data) < 0.03 * np.linalg.norm(one.data.data)


@pytest.mark.parametrize(
    ("separator", "heading"), [(" ", "# t plus cross"), (",", "\ufefft,hp,hc")]
)
def test_a_series_is_scaled_by_distance_and_placed_at_its_peak(tmp_path, separator, heading):
    rows = np.column_stack([TIMES + 7, PACKET.real, PACKET.imag])
    np.savetxt(tmp_path / "packet", rows, delimiter=separator, header=heading, comments="")
    (tmp_path / "own.yaml").write_text(
        "injections: [{name: own, waveforms: packet, max_distance: 9}]"
    )
    (population,) = load_config(tmp_path / "own.yaml").injections
    (merger,) = mergers_of(draw(population, 1))
    plus, cross = series_of(merger) * merger.distance / 1e-20
    times = scipy.fft.fftfreq(len(plus)) * merger.seconds
    expected = np.exp(-((times / 0.03) ** 2) + 2j * np.pi * 100 * times)
    assert plus + 1j * cross == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (None, {}, "is not a file"),
        ("0 1\n1 1\n", {}, "Line 1 .* time, plus and cross"),
        ("0 1 0\n2 1 0\n1 1 0\n3 1 0\n", {}, "in order of time"),
        ("0 9 0\n2 1 0\n4 1 0\n6 1 0\n", {}, "6 s after its peak"),
        ("0 1 0\n1 2 0\n2 1 0\n3 1 0\n", {"like": "bbh"}, "has no masses"),
    ],
)
def test_a_bad_series_is_refused(tmp_path, content, more, message):
    if content:
        (tmp_path / "bad").write_text(content)
    own = {"name": "own", "waveforms": [tmp_path / "bad"], "max_distance": 900} | more
    with pytest.raises(InputError, match=message):
        check_injections(load_config({"injections": [own]}))


def test_a_simulation_needs_a_set_its_masses_and_its_modes(simulation):
    own = {"name": "nr", "waveforms": [simulation], "max_distance": 900}
    for source, message in (
        (simulation, "is one waveform"),
        (own, "max_total_mass"),
        (own | MASSES | {"min_total_mass": 20}, "starts only at 66"),
    ):
        with pytest.raises(InputError, match=message):
            check_injections(load_config({"injections": [source]}))
    with h5py.File(simulation, "a") as file:
        del file["phase_l2_m2"]
    with pytest.raises(InputError, match=r"not a simulation .*phase_l2_m2"):
        check_injections(load_config({"injections": [own | MASSES]}))
