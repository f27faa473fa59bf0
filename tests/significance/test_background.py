import numpy as np
import pytest
from igwn_segments import segment, segmentlist

from gwdask.significance.background import Background, combination_exposures, slide_rounds, tally
from gwdask.significance.slides import SECOND, YEAR, Trimmed, build_ring

DAY = 86_400
RING = build_ring([segmentlist([segment(0, DAY)])] * 2, 0.1)


def rates(candidates, background, slides):
    """`background` is pairs of rank and source; each slide is live for a day."""
    ranks, sources = np.array(background).reshape(-1, 2).T
    counted = Background(len(candidates), DAY)
    counted.add(tally(np.array(candidates), ranks, sources.astype(int)), slides * DAY)
    positions = 100 * SECOND * np.arange(1, len(candidates) + 1)
    trimmed = Trimmed(RING, range(1000, 1000 + slides))
    return counted.rates(lambda number: trimmed.cut(positions[number] + 80_000 * SECOND))


def test_the_rate_counts_one_more_than_the_background_at_least_as_loud():
    found = rates([12.0, 9.0, 7.0], [(9.0, 3), (10.0, 0), (8.0, 3), (6.0, 3)], 10)
    assert found.far == pytest.approx(np.array([1, 3, 4]) * YEAR / (10 * DAY))
    assert found.is_limit.tolist() == [True, False, False]
    assert found.removed == 0


def test_an_event_rarer_than_one_a_century_leaves_the_background_of_quieter_ones_only():
    slides = 100_000
    own = [(21.0, 0)] + [(15.0, 0)] * 50 + [(11.0, 1)] * 5
    found = rates([20.0, 10.0, 8.0], [*own, (9.0, 3)], slides)
    left = slides * (DAY - 2 * 2)
    assert found.far == pytest.approx(YEAR * np.array([2 / (slides * DAY), 6 / left, 7 / left]))
    assert found.removed == 1
    assert not found.is_limit.any()


def test_weights_give_the_quiet_bulk_its_rate_and_leave_the_loud_exact():
    rng, slides = np.random.default_rng(0), 20_000
    candidates = np.array([14.0, 11.0, 5.0, 4.0, 2.0, 1.0, 0.1])
    ranks = rng.exponential(size=(slides, 40))
    counted, opened = Background(len(candidates), DAY), []
    for some in slide_rounds(slides, len(candidates)):
        opened.append(counted.open_places)
        drawn = ranks[some.start - 1 : some.stop - 1].ravel()
        drawn = drawn[drawn >= candidates[counted.open_places - 1]]
        counted.add(tally(candidates, drawn, np.full(len(drawn), len(candidates))), len(some) * DAY)
    far = counted.rates(lambda _: 0.0).far
    exact = np.array([1 + np.sum(ranks >= rank) for rank in candidates]) * YEAR / (slides * DAY)
    assert opened == [7, 6, 4]
    assert far[:4] == pytest.approx(exact[:4])
    assert far[4:] == pytest.approx(exact[4:], rel=0.06)


@pytest.mark.parametrize("slides", [0, 1, 2, 100, 101, 3000, 50_000])
@pytest.mark.parametrize("candidates", [1, 1_000_000])
def test_rounds_hold_every_slide_once(slides, candidates):
    rounds = slide_rounds(slides, candidates)
    assert [slide for some in rounds for slide in some] == list(range(1, slides + 1))
    assert all(rounds)
    assert all(len(first) * candidates <= 1_000_000 for first in rounds[:1])


def test_a_limit_rests_on_the_slides_that_were_counted_at_its_rank():
    """All that is louder than the second candidate draws on the first, and goes with it."""
    background = Background(2, DAY)
    background.add(tally(np.array([25.0, 9.0]), np.full(30, 9.5), np.zeros(30, int)), 10 * YEAR)
    background.open_places = 1
    background.add(np.empty((0, 4), int), 990 * YEAR)
    rates = background.rates(lambda number: 0.0)
    assert rates.far == pytest.approx([1 / 1000, 1 / 10])
    assert rates.removed == 1


def test_the_exclusive_rate_leaves_out_its_own_triggers_and_those_of_likely_signals():
    """Noise explains the last two candidates, and not the first."""
    background = (
        [(15.0, 0)] * 3 + [(9.5, 0)] * 7 + [(9.5, 1)] * 11 + [(9.5, 2)] * 13 + [(9.5, 3)] * 20
    )
    found = rates([12.0, 9.0, 7.0], background, 10)
    assert found.far * 10 * DAY / YEAR == pytest.approx([4, 55, 55])
    assert found.exclusive * 10 * DAY / YEAR == pytest.approx([1, 34, 32], rel=1e-3)


def test_a_candidate_meets_only_the_combinations_that_were_live_at_its_time():
    live = np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1]], bool)
    years = np.array([0, 0, 0, 6, 0, 0, 2, 2])
    background = Background(3, DAY, combination_exposures(live, years * YEAR))
    combinations = np.repeat([0b011, 0b110, 0b111], [16, 12, 10])
    background.add(tally(np.ones(3), np.full(38, 2.0), np.full(38, 3), combinations), 10 * YEAR)
    far = background.rates(lambda number: 0.0).far
    assert far == pytest.approx([17 / 8 + 12 / 4 + 10 / 2, 17 / 8, 13 / 4])


def test_a_signal_is_removed_though_a_louder_one_s_triggers_outrank_it():
    found = rates([30.0, 20.0, 8.0], [(25.0, 0)] * 50 + [(15.0, 1)] * 50, 100_000)
    assert found.removed == 3
    assert found.is_limit.all()


def test_an_event_in_a_rare_combination_does_not_keep_quieter_signals_in_the_background():
    live = np.array([[1, 0, 1], [1, 1, 0], [1, 1, 0]], bool)
    years = np.array([0, 0, 0, 980, 0, 20, 0, 0])
    background = Background(3, DAY, combination_exposures(live, years * YEAR))
    rows = tally(np.array([30.0, 20.0, 8.0]), np.full(500, 15.0), np.ones(500, int), 0b011)
    background.add(rows, 1000 * YEAR)
    assert background.rates(lambda number: 0.0).far == pytest.approx([1 / 20, 1 / 980, 1 / 980])
