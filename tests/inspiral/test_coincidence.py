from itertools import pairwise

import numpy as np
import pytest

from gwdask.arrays import concatenate_rows
from gwdask.inspiral import coincidence
from gwdask.inspiral.coincidence import arrange, coincidence_windows, find_events, timing_slacks
from gwdask.inspiral.terms import (
    LIKELIHOOD,
    PRODUCTION,
    Member,
    further_term,
    likelihood_terms,
    pair_term,
    quadrature_terms,
)
from gwdask.significance.slides import SECOND
from tests.significance.reference_slides import Trigger, quadrature, slide_events

STEP = SECOND // 10
LENGTH = 12 * SECOND
NETWORK = ["H1", "K1", "L1", "V1"]


def random_triggers(seed, detectors):
    """Coarse times and SNRs, so that there are ties and delays at the very edge of a window."""
    rng = np.random.default_rng(seed)
    return [
        Trigger(
            detector,
            template,
            int(second * SECOND + rng.integers(2) * STEP + rng.integers(-2, 3) * 5000) % LENGTH,
            float(rng.integers(8, 16) / 2),
            float(rng.choice([0, 0, 0, 9, 30])),
            int(rng.choice([0, 1, 1, 2])),
            float(rng.integers(-12, 13) / 4),
        )
        for detector in range(detectors)
        for template in range(4)
        for second in range(0, 12, 2)
        if rng.random() < 0.7
    ]


def search(triggers, windows, slides, cuts=(0, LENGTH), least_rank=-np.inf, terms=None):
    """Each event's slide, time, rank and triggers."""
    unrolled = [
        (trigger, turn * LENGTH)
        for turn in range(windows.shape[-1], -2, -1)
        for trigger in triggers
    ]
    columns = {
        "template": np.array([trigger.template for trigger, _ in unrolled], int),
        "detector": np.array([trigger.detector for trigger, _ in unrolled], int),
        "time": np.array([trigger.position + turn for trigger, turn in unrolled], int),
        **{
            name: np.array([getattr(trigger, name) for trigger, _ in unrolled])
            for name in ("snr", "rival", "role", "phase")
        },
        "sigma": np.ones(len(unrolled)),
    }
    columns |= {"reweighted_snr": columns["snr"], "score": columns["snr"] ** 2}
    network, rows = arrange(columns, windows.shape[-1])
    terms = terms or quadrature_terms(windows if windows.ndim > 2 else np.array([windows] * 600))
    events = concatenate_rows(
        [
            piece
            for start, end in pairwise(cuts)
            for piece in find_events(network, terms, slides, STEP, start, end, least_rank)
        ]
    )
    return sorted(
        (slide, time, round(rank, 9), tuple(unrolled[rows[row]][0] for row in members if row >= 0))
        for slide, time, rank, members in zip(
            *(events[name].tolist() for name in ("slide", "time", "rank", "members")), strict=True
        )
    )


def reference(triggers, windows, slides, ranking=quadrature):
    return sorted(
        (slide, time, round(rank, 9), members)
        for slide in slides
        for time, rank, members in slide_events(triggers, windows, slide * STEP, LENGTH, ranking)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("detectors", [2, 3, 4])
def test_events_are_those_of_sliding_pairing_and_clustering_each_slide(
    seed, detectors, monkeypatch
):
    triggers, windows = random_triggers(seed, detectors), np.full((detectors, detectors), 10_000)
    windows[0, 1] = windows[1, 0] = 15_000
    slides = range(LENGTH // STEP)
    expected = reference(triggers, windows, slides)
    assert max(len(event[3]) for event in expected) >= min(detectors, 3)
    assert search(triggers, windows, slides) == expected

    loud = [event for event in expected if event[2] >= 10 and 7 <= event[0] < 90]
    assert search(triggers, windows, range(7, 90), least_rank=10.0) == loud
    assert (
        search(triggers, windows, slides, (0, 2_005_000, 2_100_000, 8 * SECOND, LENGTH)) == expected
    )
    monkeypatch.setattr(coincidence, "_ROOM", 3)
    assert search(triggers, windows, slides) == expected


@pytest.mark.parametrize(("kind", "detectors"), [(PRODUCTION, 2), (LIKELIHOOD, 3), (PRODUCTION, 4)])
def test_likelihood_ranks_are_those_of_trying_every_coincidence(kind, detectors):
    triggers, windows = random_triggers(kind, detectors), np.full((detectors, detectors), 35_000)
    ones = np.ones((4, detectors))
    bank = {"sigma": ones, "mean_frequency": 80 * ones, "log_prior": -np.arange(4.0)}
    bank["bandwidth"] = ones * [[10], [20], [40], [80]]
    terms = likelihood_terms(kind, NETWORK[:detectors], np.array([windows] * 4), bank)

    def rank(leader, others, delays):
        first, *rest = (
            Member(own.detector, delay, own.snr, own.phase, 1.0)
            for own, delay in zip([leader, *others], [0, *delays], strict=True)
        )
        further = [further_term(terms, leader.template, first, own) for own in rest]
        pairs = [pair_term(terms, leader.template, first, own) for own in rest]
        total = terms.templates[leader.template] + sum(own.snr**2 for own in [first, *rest])
        return total + sum(further) + max(np.subtract(pairs, further))

    slides = range(LENGTH // STEP)
    expected, found = (
        reference(triggers, windows, slides, rank),
        search(triggers, windows, slides, terms=terms),
    )
    assert [event[::3] for event in found] == [event[::3] for event in expected]
    assert [event[2] for event in found] == pytest.approx(
        [event[2] for event in expected], abs=1e-4
    )
    least = np.median([event[2] for event in found]) + 1e-3
    loud = search(triggers, windows, slides, least_rank=least, terms=terms)
    assert loud == [event for event in found if event[2] >= least]


def test_a_glitch_in_a_third_detector_does_not_hide_the_event_of_the_other_two():
    pair = (Trigger(0, 0, 5 * SECOND, 7.0), Trigger(1, 0, 5 * SECOND, 7.0))
    beside_glitch = Trigger(2, 0, 5 * SECOND, 4.5, rival=40.0)
    (event,) = search([*pair, beside_glitch], np.full((3, 3), 10_000), range(1))
    assert event[3] == pair


def test_four_detectors_make_one_event():
    triggers = tuple(Trigger(number, 0, 5 * SECOND + 1000 * number, 6.0) for number in range(4))
    events = search(triggers, coincidence_windows(NETWORK, 0.0), range(1))
    assert events == [(0, 5 * SECOND, 12.0, triggers)]


def test_of_equal_events_the_lowest_template_is_kept():
    triggers = [Trigger(d, template, 5 * SECOND, 6.0) for template in range(500) for d in (0, 1)]
    triggers += [Trigger(d, 500 + n, n * SECOND, 5.0) for n in range(12) for d in (0, 1)]
    events = search(triggers, np.full((2, 2), 10_000), range(1))
    assert [members[0].template for _, time, _, members in events if time == 5 * SECOND] == [0]


@pytest.mark.parametrize("network", [["H1", "L1"], NETWORK])
def test_heavy_templates_may_differ_more_in_time_but_never_by_half_a_slide(network):
    windows = coincidence_windows(network, timing_slacks(np.array([60, 1100, 1600]), 0.005))
    triggers = [
        Trigger(detector, template, 5 * template * SECOND + detector * 37_000, 7.0)
        for template in range(3)
        for detector in (0, 1)
    ]
    assert [members[0].template for *_, members in search(triggers, windows, range(1))] == [1, 2]
    assert 2 * windows.max() < STEP


def test_no_triggers_give_no_events():
    assert search([], np.full((2, 2), 10_000), range(5)) == []


def test_windows_are_the_light_travel_time_and_the_slack_and_fit_between_slides():
    windows = coincidence_windows(NETWORK, 0.015)
    assert windows[0, 2] == pytest.approx(10_013 + 15_000, abs=2)
    assert windows[0, 3] == pytest.approx(27_288 + 15_000, abs=2)
    assert np.array_equal(windows, windows.T)
    assert 2 * windows.max() < STEP
