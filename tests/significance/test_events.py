"""The list of events: trials, names and the probability of being a signal."""

import numpy as np
import pytest
from gwpy.time import from_gps

from gwdask.significance.astrophysical import fit_power, signal_density, signal_probabilities
from gwdask.significance.trials import event_name, group_candidates, trials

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
    rates = np.append(rates, rng.uniform(0, 15, 15 * years))
    combined = rates * trials(rates, [(0, 15), *((floor, np.inf) for floor in floors)])
    for far in (1, 10, 30, 90):
        assert np.sum(combined <= far) / years == pytest.approx(far, rel=0.1)


def test_an_event_has_one_candidate_of_each_search():
    gps = np.array([50.0, 10.0, 49.2, 51.2, 10.1, 90.0])
    searches = ["inspiral", "burst", "burst", "inspiral", "inspiral", "burst"]
    assert group_candidates(gps, searches) == [[0, 2], [1, 4], [3], [5]]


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
