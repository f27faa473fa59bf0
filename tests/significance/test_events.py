"""The list of events: trials, names and the probability of being a signal."""

import numpy as np
import pytest
from gwpy.time import from_gps

from gwdask.significance.astrophysical import (
    fit_power,
    share_of_singles,
    signal_density,
    signal_probabilities,
)
from gwdask.significance.trials import Trials, event_name, group_candidates

FALSE_ALARMS, FLOOR = 30, 1e-7


@pytest.mark.parametrize("gps", [1126259462.4, 1167264016.9, 1167264018.2, 1249852257.0])
def test_a_name_is_the_second_in_utc(gps):
    assert event_name(gps) == f"GW{from_gps(gps):%y%m%d_%H%M%S}"


def test_the_combined_rate_is_that_of_all_searches_false_alarms():
    """Each search's rates are uniform in noise, from its floor up."""
    rng, floors, years = np.random.default_rng(0), [0.001, 2.0, 20.0], 1000
    rates = np.concatenate(
        [np.maximum(rng.uniform(0, 100, rng.poisson(100 * years)), floor) for floor in floors]
    )
    singles = np.arange(1, 15 * years) / years
    trials = Trials(dict(enumerate(floors)), years, years, len(singles))
    combined = trials.combined(np.append(rates, singles))
    for far in (1, 10, 30, 90):
        assert np.sum(combined <= far) / years == pytest.approx(far, rel=0.1)


def test_an_event_has_one_candidate_of_each_search():
    gps = np.array([50.0, 10.0, 49.2, 51.2, 10.1, 90.0])
    searches = ["inspiral", "burst", "burst", "inspiral", "inspiral", "burst"]
    assert group_candidates(gps, searches, np.zeros(6)) == [[0, 2], [1, 4], [3], [5]]


def test_a_long_signal_takes_the_bursts_of_its_inspiral_but_not_another_template():
    gps, searches = (
        np.array([100.0, 98.4, 90, 80, 20]),
        ["inspiral", "burst", "burst", "inspiral", "burst"],
    )
    assert group_candidates(gps, searches, np.array([60, 0, 0, 0, 0])) == [[0, 1, 2], [3], [4]]


def signal_counts(rng, number, power):
    """Signals that fill space, against noise whose rate falls as exp(-SNR² / 2)."""
    squares = power * rng.random(number) ** (-2 / 3)
    counts = np.exp((power - squares) / 2)
    return np.maximum(counts, FLOOR), counts < FLOOR


@pytest.mark.parametrize("power", [20, 60])
def test_injections_measure_how_signals_fill_the_list(power):
    counts, limits = signal_counts(np.random.default_rng(1), 5000, power)
    assert fit_power(counts, limits, np.ones(5000)) == pytest.approx(power, rel=0.07)


@pytest.mark.parametrize("expected", [5, 40])
def test_the_probabilities_add_up_to_the_signals_and_each_is_as_likely_as_it_says(expected):
    rng, probabilities, truths = np.random.default_rng(2), [], []
    for _ in range(200):
        signals, limits = signal_counts(rng, rng.poisson(expected), 50)
        noise = rng.random(rng.poisson(FALSE_ALARMS))
        densities = signal_density(np.append(signals, noise), np.append(limits, noise < 0), 50)
        probabilities += signal_probabilities(densities, FALSE_ALARMS).tolist()
        truths += [True] * len(signals) + [False] * len(noise)
    probabilities, truths = np.array(probabilities), np.array(truths)
    assert probabilities.sum() == pytest.approx(truths.sum(), rel=0.04)
    for low, high in ((0, 0.2), (0.2, 0.8), (0.8, 1)):
        own = (probabilities > low) & (probabilities <= high)
        assert truths[own].mean() == pytest.approx(probabilities[own].mean(), abs=0.07)


def test_noise_alone_gives_no_likely_signal():
    rng = np.random.default_rng(3)
    lists = (signal_density(rng.random(30), np.zeros(30, bool), 50) for _ in range(200))
    assert np.mean([signal_probabilities(own, FALSE_ALARMS).max() > 0.5 for own in lists]) < 0.07


@pytest.mark.parametrize(("shared", "signals"), [(1 / 24, 0), (1, 4), (1, 20)])
def test_glitches_without_a_partner_are_not_taken_for_signals(shared, signals):
    trials, single = (
        Trials({"inspiral": 1e-3}, shared / 365, 1 / 365, 30),
        np.arange(30 + signals) < 30,
    )
    far = np.append(365 * np.arange(1, 31), np.full(signals, 1e-3))
    counts, share = trials.false_alarms(far, single) / FALSE_ALARMS, share_of_singles(shared, 1)
    densities = signal_density(counts, far <= 365, 50) * np.where(single, share, 1 - share)
    probabilities = signal_probabilities(densities, FALSE_ALARMS)
    assert probabilities[single].max() < 0.5
    assert probabilities[single].sum() < 1
    assert np.all(probabilities[~single] > 0.99)
