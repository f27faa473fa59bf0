import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from pydantic import ValidationError

from gwdask.config.bank import BankDescription
from gwdask.config.load import load_config
from gwdask.errors import InputError
from gwdask.inspiral.bank.region import Region
from gwdask.signals.waveforms import end_frequency

mass_ranges = st.tuples(st.integers(2, 30), st.integers(0, 100)).map(lambda x: (x[0], x[0] + x[1]))


def within(limits, mass1, mass2, slack):
    bounds = [
        (mass1, limits.min_mass1, limits.max_mass1),
        (mass2, limits.min_mass2, limits.max_mass2),
        (mass1 + mass2, limits.min_total_mass, limits.max_total_mass),
        (mass1 / mass2, 1, limits.max_mass_ratio),
    ]
    return np.all([(x >= low - slack) & (x <= high + slack) for x, low, high in bounds], axis=0)


@given(mass_ranges, mass_ranges, mass_ranges, st.integers(1, 20))
def test_random_binaries_keep_to_the_limits_and_reach_them(mass1, mass2, total, ratio):
    try:
        limits = BankDescription(
            min_mass1=mass1[0], max_mass1=mass1[1], min_mass2=mass2[0], max_mass2=mass2[1],
            min_total_mass=2 * total[0], max_total_mass=2 * total[1], max_mass_ratio=ratio,
            max_spin1=0.5, max_spin2=0.1,
        )  # fmt: skip
    except ValidationError:
        reject()
    region, rng = Region.of(limits, "IMRPhenomD", 20), np.random.default_rng(0)
    drawn = region.draw(20_000, rng)
    scales = region.draw_scales(drawn, 3, rng)
    assert within(limits, drawn.mass1, drawn.mass2, 1e-4).all()
    assert within(limits, drawn.mass1[:, None] * scales, drawn.mass2[:, None] * scales, 1e-4).all()
    assert 0.49 < abs(drawn.spin1z).max() <= 0.5
    assert 0.09 < abs(drawn.spin2z).max() <= 0.1

    heavy, light = np.meshgrid(np.arange(2.0, 131, 4), np.arange(2.0, 131, 4))
    allowed = within(limits, heavy, light, 0)
    for one, other in list(zip(heavy[allowed], light[allowed], strict=True))[::7]:
        assert np.hypot(np.log(drawn.mass1 / one), np.log(drawn.mass2 / other)).min() < 0.1


def test_slices_tile_the_region():
    region = Region.of(BankDescription(), "IMRPhenomD", 20)
    edges = np.array([part.chirp_masses for part in region.slices()])
    np.testing.assert_array_equal(edges[1:, 0], edges[:-1, 1])
    np.testing.assert_allclose([edges[0, 0], edges[-1, 1]], np.array([5, 200]) / 2**0.2)


def test_the_dense_part_holds_heavy_binaries_of_similar_masses():
    dense = Region.of(BankDescription(), "IMRPhenomD", 20).dense_part()
    drawn = dense.draw(5000, np.random.default_rng(0))
    assert dense.limits.minimal_match == 0.99
    assert 20 <= drawn.chirp_mass.min() < 20.1
    assert 3.9 < (drawn.mass1 / drawn.mass2).max() <= 4 + 1e-9
    assert Region.of(BankDescription(dense_match=0.97), "IMRPhenomD", 20).dense_part() is None
    assert Region.of(BankDescription(max_total_mass=40), "IMRPhenomD", 20).dense_part() is None


def test_binaries_without_power_in_the_band_are_left_out():
    drawn = Region.of(BankDescription(), "TaylorF2", 20).draw(5000, np.random.default_rng(0))
    assert 29.99 < end_frequency(drawn, "TaylorF2").min() < 31


@pytest.mark.parametrize(("preset", "heaviest"), [("bbh", 400), ("nsbh", 18), ("imbh", 1600)])
def test_presets_have_power_in_the_band_up_to_their_heaviest(preset, heaviest):
    settings = load_config(preset).inspiral
    region = Region.of(settings.bank, settings.approximant, settings.f_low)
    assert (region.limits.heaviest_total_mass, region.f_low) == (heaviest, settings.f_low)
    drawn = region.slices()[-1].draw(1000, np.random.default_rng(0))
    assert end_frequency(drawn, settings.approximant).min() > 2 * settings.f_low


def test_the_band_starts_no_lower_than_the_noise_curve(tmp_path):
    np.savetxt(tmp_path / "asd.txt", [[40, 1e-23], [2000, 1e-23]])
    description = BankDescription(noise_curve=str(tmp_path / "asd.txt"))
    assert Region.of(description, "IMRPhenomD", 20).f_low == pytest.approx(40, rel=0.01)
    np.savetxt(tmp_path / "asd.txt", [[1, 1e-23], [10, 1e-23]])
    with pytest.raises(InputError, match="does not cover"):
        Region.of(description, "IMRPhenomD", 20)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_mass1": 20, "max_mass1": 10}, "min_mass1 .* is above max_mass1"),
        ({"min_total_mass": 500}, "min_total_mass .* is above max_total_mass"),
        ({"max_total_mass": 8}, "no binary fits"),
        ({"min_mass1": 100, "max_mass2": 10, "max_mass_ratio": 5}, "no binary fits"),
        ({"max_spin1": 1.2}, "max_spin1"),
        ({"minimal_match": 97}, "minimal_match"),
    ],
)
def test_impossible_descriptions_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        BankDescription(**settings)


@pytest.mark.parametrize(
    ("settings", "f_low", "cause"),
    [
        ({"min_mass2": 100}, 30, "No binary of the bank has power above 30 Hz"),
        ({"min_mass2": 0.1}, 20, "longest template"),
        ({"f_high": 40}, 30, "f_high"),
    ],
)
def test_regions_that_do_not_suit_the_band_are_refused(settings, f_low, cause):
    with pytest.raises(InputError, match=cause):
        Region.of(BankDescription(**settings), "TaylorF2", f_low)
