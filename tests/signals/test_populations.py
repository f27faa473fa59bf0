from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gwdask.config.injections import POPULATIONS, Population
from gwdask.config.load import load_config
from gwdask.errors import InputError
from gwdask.pipeline.injections.plan import check_injections, default_count
from gwdask.signals.mergers import mergers_of, polarizations, projected
from gwdask.signals.noise_curves import noise_psd
from gwdask.signals.passes import assign_passes
from gwdask.signals.populations import draw_population
from gwdask.simulation.randomness import keyed_generator

SEGMENTS = 1.2e9 + np.array([[0.0, 1000.0], [5000.0, 8000.0]])
OWN = {"min_mass1": 20, "max_mass1": 30, "min_mass2": 10, "max_mass2": 10, "max_distance": 900}


def draw(description, count=20_000):
    population = Population.model_validate(description)
    return draw_population(population, count, SEGMENTS, partial(keyed_generator, 0))


def assert_uniform(values, low, high):
    assert low <= values.min() <= values.max() <= high
    assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3


def test_nsbh_is_uniform_in_masses_spins_directions_distance_and_time():
    table = draw("nsbh")
    assert set(table["approximant"]) == {"SpinTaylorT5"}
    assert_uniform(table["mass1"], 2, 16)
    assert_uniform(table["mass2"], 1, 3)
    for body, most in (("spin1", 1), ("spin2", 0.05)):
        spins = np.array([table[body + axis] for axis in "xyz"])
        size = np.linalg.norm(spins, axis=0)
        assert_uniform(size, 0, most)
        for cosine in spins / size:
            assert_uniform(cosine, -1, 1)
    assert_uniform(
        table["distance"], *(POPULATIONS["nsbh"][f"{m}_distance"] for m in ("min", "max"))
    )
    assert_uniform(np.sin(table["dec"]), -1, 1)
    assert_uniform(np.cos(table["inclination"]), -1, 1)
    assert_uniform(table["ra"], 0, 2 * np.pi)
    seconds = table["gps"] - 1.2e9
    assert_uniform(np.where(seconds > 1000, seconds - 4000, seconds), 0, 4000)
    assert not np.any((seconds > 1000) & (seconds < 5000))
    varying = [values for values in table.values() if len(set(values)) > 1]
    correlation = np.corrcoef(varying) - np.eye(len(varying))
    assert np.count_nonzero(np.abs(correlation) > 0.04) == 2, "only weight and distance"


def test_weights_add_up_to_the_volume():
    table = draw({"name": "nsbh", "min_distance": 50, "max_distance": 400})
    for radius in (200, 400):
        volume = table["weight"][table["distance"] < radius].sum()
        assert volume == pytest.approx(4 / 3 * np.pi * (radius**3 - 50**3), rel=0.04)


@pytest.mark.parametrize(
    ("name", "totals", "ratio"),
    [("bbh", (5, 100), 4), ("imbh", (120, 800), 10), ("precessing", (4, 200), 20)],
)
def test_black_holes_fill_comoving_volume_with_redshifted_masses(name, totals, ratio):
    from astropy.cosmology import Planck15

    table = draw({"name": name, "typical_snr": None}, 3000)
    population = Population.model_validate(name)
    redshift = table["redshift"]
    assert Planck15.luminosity_distance(redshift).value == pytest.approx(table["distance"], 1e-3)
    nearby = redshift[:, None] + [-1e-5, 1e-5]
    slope = np.diff(Planck15.comoving_volume(nearby)) / np.diff(
        Planck15.luminosity_distance(nearby)
    )
    depth = population.max_distance - population.min_distance
    assert table["weight"] == pytest.approx(slope.value[:, 0] * depth / 3000, 3e-3)
    total = (table["mass1"] + table["mass2"]) / (1 + redshift)
    assert totals[0] <= total.min() < total.max() <= totals[1]
    assert total.max() > 0.99 * totals[1]
    ratios = table["mass1"] / table["mass2"]
    assert 1 <= ratios.min() < 0.95 * ratio < ratios.max() <= ratio
    assert table["spin1x"].any() == (name == "precessing")
    assert table["spin1z"].min() < -0.8 < 0.8 < table["spin1z"].max()


@pytest.mark.parametrize("name", ["bbh", "imbh", "precessing"])
def test_weights_restore_the_population_from_injections_within_reach(name):
    from astropy.cosmology import Planck15

    table, population = draw(name), Population.model_validate(name)
    total = (table["mass1"] + table["mass2"]) / (1 + table["redshift"])
    plain = draw({"name": name, "typical_snr": None})
    middle = np.median((plain["mass1"] + plain["mass2"]) / (1 + plain["redshift"]))
    assert population.min_distance <= table["distance"].min()
    assert table["distance"].max() <= population.max_distance
    for redshift in (0.15, 0.5, 1):
        near = table["redshift"] < redshift
        volume = Planck15.comoving_volume(redshift).value
        assert table["weight"][near].sum() == pytest.approx(volume, rel=0.08)
        for half in (total < middle, abs(np.cos(table["inclination"])) < 0.5):
            assert np.average(half[near], weights=table["weight"][near]) == pytest.approx(
                0.5, abs=0.04
            )


@pytest.mark.parametrize("name", ["bbh", "imbh", "precessing"])
def test_most_injections_are_within_reach(name):
    snrs = []
    for merger in mergers_of(draw(name, 100)):
        both = polarizations(merger, 4, 1024)
        psd = noise_psd("aligo_o3", np.arange(both.shape[1]) / 4)
        psd[: 4 * 15] = np.inf
        seen = [projected(merger, both, detector)[0] for detector in ("H1", "L1")]
        snrs.append(np.sqrt(np.sum(np.abs(seen) ** 2 / psd)))
    assert np.median(snrs) == pytest.approx(12, rel=0.2)
    assert np.mean(np.array(snrs) > 8) > 0.6


def test_the_count_follows_the_data():
    assert default_count(600) == 0
    assert 2000 <= default_count(100_000) < 6100 <= default_count(1_000_000) < 7000


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 80)), max_size=40))
def test_passes_are_the_fewest_without_overlap(rows):
    reaches = np.cumsum(np.array(rows, int).reshape(-1, 2), axis=1)
    passes = assign_passes(reaches)
    covers = (reaches[:, :1] <= np.arange(400)) & (np.arange(400) < reaches[:, 1:])
    assert sorted(set(passes)) == list(range(covers.sum(axis=0).max()))
    assert all(covers[passes == number].sum(axis=0).max() == 1 for number in set(passes))


def test_sets_are_names_descriptions_or_files(tmp_path):
    given = ["NSBH", {"name": "near", "like": "bbh", "max_distance": 500}, {"name": "mine"} | OWN]
    config = load_config({"injections": [*given, str(tmp_path / "some.hdf")]})
    nsbh, near, mine, file = config.injections
    assert (nsbh.max_mass1, nsbh.count) == (16, None)
    assert (near.name, near.max_total_mass, near.max_distance) == ("near", 100, 500)
    assert (mine.like, mine.max_mass1) == (None, 30)
    assert file == tmp_path / "some.hdf"
    assert load_config(config) == load_config(config.model_dump(mode="json")) == config
    assert load_config({"injections": "bbh"}) == load_config({"injections": [{"name": "bbh"}]})
    assert load_config({}).injections == ()
    known = [{"name": name, "optional": True} for name in POPULATIONS]
    check_injections(load_config({"injections": [*known, {"name": "mine"} | OWN]}))


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        (["nsbhh"], "no population nsbhh"),
        (["bbh", {"name": "bbh", "seed": 1}], "two sets are called bbh"),
        ([{"name": "bbh", "cuont": 3}], "Did you mean injections.count"),
        ([{"name": "bbh", "count": 10**9}], "count"),
        ([{"name": "nsbh", "min_mass1": 20}], r"min_mass1 \(20\) is above"),
        ([{"name": "nsbh", "approximant": "IMRPhenomD"}], "needs spins: aligned"),
        ([{"name": "nsbh", "min_total_mass": 19}], "hardly any pair"),
        ([{"name": "nsbh", "f_low": 5}], "Raise their lowest frequency"),
        ([{"name": "mine", "min_mass1": 5}], "max_mass1 is missing"),
        ([3], "injections.0"),
        (["absent.hdf"], "does not exist"),
    ],
)
def test_bad_sets_are_refused(sets, message):
    with pytest.raises(InputError, match=message):
        check_injections(load_config({"injections": sets}))
