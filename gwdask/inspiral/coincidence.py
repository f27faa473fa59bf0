"""Triggers of one template in two or more detectors, for many time slides at once.

Times are microseconds on the ring of `gwdask.significance.slides`, unrolled. Slide s pairs the
time t in the first detector with t + k s step in detector k. A coincidence is any two or more
triggers that all agree with each other; its time is the t of the leader, which has the highest
score. Only a seed leads a coincidence that has a quiet partner.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import lal
import numpy as np

from gwdask.arrays import Columns, Floats, Integers, select_rows
from gwdask.clustering import first_from, loudest_within
from gwdask.inspiral.terms import Member, Terms, further_term, pair_term
from gwdask.kernels.compiled import kernel, leaf
from gwdask.significance.slides import EVENT_WINDOW, SECOND

PARTNER, TRIGGER, SEED = range(3)
"""The roles of triggers."""
# The coincidences that are held at once, before clustering.
_ROOM = 2_000_000
# Seconds for each solar mass. A template's RMS bandwidth is about 3,000 Hz over its total mass, and
# this is three standard deviations of the difference in time between two triggers of SNR 6.
_SLACK_BY_MASS = 37.5e-6
# Seconds. No pair may agree in two slides, which are 0.1 s or more apart.
_WIDEST_WINDOW = 0.049


class Network(NamedTuple):
    """The triggers of all detectors, sorted by template, then detector, then time."""

    first: Integers
    """Where the triggers of each template and detector begin, and one more entry."""
    time: Integers
    role: Integers
    score: Floats
    snr: Floats
    phase: Floats
    sigma: Floats
    reweighted_snr: Floats
    rival: Floats
    """What the re-weighted SNRs of a coincidence with this trigger must reach in quadrature."""


class _Found(NamedTuple):
    slide: Integers
    time: Integers
    total: Floats
    members: Integers


def timing_slacks(total_masses: Floats, least: float) -> Floats:
    """The seconds by which noise can move the triggers of templates of these solar masses apart."""
    slacks: Floats = np.maximum(_SLACK_BY_MASS * total_masses, least)
    return slacks


def coincidence_windows(detectors: Sequence[str], slack: Floats | float) -> Integers:
    """The light travel time between each two detectors plus `slack` seconds, in microseconds.

    `slack` is one for all templates, or each template's.
    """
    places = np.array([lal.cached_detector_by_prefix[name].location for name in detectors])
    travel = np.linalg.norm(places[:, None] - places, axis=2) / lal.C_SI
    seconds = np.minimum(np.add.outer(slack, travel), _WIDEST_WINDOW)
    return np.asarray(np.rint(seconds * SECOND), np.int64)


def arrange(triggers: Columns, detectors: int) -> tuple[Network, Integers]:
    """Sort triggers into a network of so many `detectors`, and give the row that each came from.

    The columns are `template`, `detector` (its number), and the network's own from `time` on.
    """
    templates = int(triggers["template"].max(initial=0)) + 1
    lists = triggers["template"].astype(np.int64) * detectors + triggers["detector"]
    first = np.concatenate([[0], np.cumsum(np.bincount(lists, minlength=templates * detectors))])
    rows = _sort_lists(lists, triggers["time"], first)
    measures = (triggers[name].astype(np.float32, copy=False)[rows] for name in Network._fields[3:])
    role = triggers["role"].astype(np.int8, copy=False)[rows]
    return Network(first, triggers["time"][rows], role, *measures), rows


def find_events(
    network: Network, terms: Terms, slides: range, step: int, start: int, end: int,
    least_rank: float,
) -> Iterator[Columns]:  # fmt: skip
    """Yield, in pieces, the events from `start` to `end` in `slides` that reach `least_rank`.

    An event is the best coincidence of its slide for `EVENT_WINDOW` on each side. Its columns
    are `slide`, `time`, `rank` and `members`: each detector's trigger in the network, or -1.
    Of equals, the earliest is the event, and then that of the lowest template.
    """
    low, high, least = start - EVENT_WINDOW, end + EVENT_WINDOW, terms.least_total(least_rank)
    pending = [(slides, _ROOM)]
    while pending:
        part, room = pending.pop()
        found = _Found(
            np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room),
            np.empty((room, len(terms.typical)), np.int32),
        )  # fmt: skip
        count = _pair(network, terms, part.start, part.stop, step, low, high, least, found)
        if count > room:
            pieces = min(math.ceil(1.5 * count / room), len(part))
            cuts = np.linspace(part.start, part.stop, pieces + 1).astype(int).tolist()
            pending += [(range(*ends), count if pieces == 1 else room) for ends in pairwise(cuts)]
            continue
        in_a_row = (found.slide[:count] - part.start) * (high - low + 2 * EVENT_WINDOW)
        in_a_row += found.time[:count]
        order = np.argsort(in_a_row)
        _restore_ties(order, in_a_row[order])
        kept = order[loudest_within(in_a_row[order], found.total[order], EVENT_WINDOW)]
        events = select_rows(found._asdict(), kept)
        events["rank"] = terms.rank(events.pop("total"))
        yield select_rows(events, (events["time"] >= start) & (events["time"] < end))


@kernel
def _sort_lists(lists: Integers, time: Integers, first: Integers) -> Integers:
    """A counting sort, since most lists are stored in order of time already."""
    rows, keys, filled = (
        np.empty(len(lists), np.int64),
        np.empty(len(lists), np.int64),
        first.copy(),
    )
    for row, own in enumerate(lists):
        rows[filled[own]], keys[filled[own]] = row, time[row]
        filled[own] += 1
    for own in range(len(first) - 1):
        for row in range(first[own] + 1, first[own + 1]):
            if keys[row] < keys[row - 1]:
                _shell_sort(keys, rows, first[own], first[own + 1])
                break
    return rows


@kernel
def _restore_ties(order: Integers, keys: Integers) -> None:
    """Make `order` that of a stable sort, which itself takes several times as long."""
    start = 0
    for end in range(1, len(keys) + 1):
        if end == len(keys) or keys[end] != keys[start]:
            if end - start > 1:
                _shell_sort(order, order, start, end)
            start = end


@kernel
def _shell_sort(keys: Integers, rows: Integers, start: int, end: int) -> None:
    """Sort a part of both arrays by `keys`. Numba's own sorts take seconds to compile."""
    gap = end - start
    while gap > 1:
        gap = gap // 3 + 1
        for source in range(start + gap, end):
            key, row, at = keys[source], rows[source], source
            while at - gap >= start and keys[at - gap] > key:
                keys[at], rows[at] = keys[at - gap], rows[at - gap]
                at -= gap
            keys[at], rows[at] = key, row


@kernel
def _pair(
    network: Network, terms: Terms, first_slide: int, end_slide: int, step: int, low: int,
    high: int, least: float, found: _Found,
) -> int:  # fmt: skip
    """Count the coincidences, and store those that fit. Each grows from its leader."""
    first, time, role, score = network.first, network.time, network.role, network.score
    detectors = len(terms.typical)
    members, gains = np.empty(detectors, np.int64), np.empty(detectors)
    count = 0
    for own_list in range(len(first) - 1):
        template, own = divmod(own_list, detectors)
        for other in range(detectors):
            if other == own:
                continue
            pace, window = (other - own) * step, terms.windows[template, own, other]
            lags = first_slide * pace, (end_slide - 1) * pace
            begin, stop = first[own_list - own + other], first[own_list - own + other + 1]
            for leader in range(first[own_list], first[own_list + 1]):
                base = terms.templates[template] + score[leader]
                further = (detectors - 2) * max(score[leader] + terms.further_ceiling, 0.0)
                needed = least - base - terms.pair_ceiling - further
                if score[leader] < needed or role[leader] == PARTNER:
                    continue
                while begin < stop and time[begin] < time[leader] + min(lags) - window:
                    begin += 1
                for second in range(begin, stop):
                    delay = time[second] - time[leader]
                    if delay > max(lags) + window:
                        break
                    if score[second] < needed or not _leads(network, leader, second):
                        continue
                    slide = round(delay / pace)
                    moment = time[leader] - own * slide * step
                    if abs(delay - slide * pace) > window or not low <= moment < high:
                        continue
                    one = _member(network, leader, own, slide * step)
                    two = _member(network, second, other, slide * step)
                    total = base + score[second] + pair_term(terms, template, one, two)
                    if total + further < least:
                        continue
                    members[:] = -1
                    members[own], members[other] = leader, second
                    total += _complete(network, terms, template, slide * step, own, members, gains)
                    if total >= least and total > -np.inf:
                        if count < len(found.time):
                            found.slide[count], found.time[count] = slide, moment
                            found.total[count] = total
                            for detector in range(detectors):
                                found.members[count, detector] = members[detector]
                        count += 1
    return count


@leaf
def _leads(network: Network, leader: int, other: int) -> bool:
    """Whether `leader` may lead the other; of equals, the first detector's does."""
    if network.role[other] == PARTNER and network.role[leader] != SEED:
        return False
    ahead = network.score[leader] - network.score[other]
    return bool(ahead > 0 or (ahead == 0 and leader < other))


@leaf
def _member(network: Network, row: int, detector: int, shift: int) -> Member:
    time = network.time[row] - detector * shift
    return Member(detector, time, network.snr[row], network.phase[row], network.sigma[row])


@leaf
def _complete(
    network: Network, terms: Terms, template: int, shift: int, own: int, members: Integers,
    gains: Floats,
) -> float:  # fmt: skip
    """Join to a pair the triggers that add most, and give what they add.

    That is minus infinity if no coincidence with this pair outshines its rivals.
    """
    time, windows, pair, present = network.time, terms.windows, 0, 0
    leader = _member(network, members[own], own, shift)
    for detector in range(len(members)):
        gains[detector] = 0.0
        if members[detector] >= 0:
            pair |= 1 << detector
            continue
        window, own_list = windows[template, own, detector], template * len(members) + detector
        soonest, stop = leader.time + detector * shift - window, network.first[own_list + 1]
        # A template's triggers are 0.1 s or more apart, so only one can agree.
        near = first_from(time, network.first[own_list], stop, soonest)
        agrees = near < stop and time[near] <= soonest + 2 * window
        if agrees and _leads(network, members[own], near):
            term = further_term(terms, template, leader, _member(network, near, detector, shift))
            members[detector], gains[detector] = near, network.score[near] + term
            present |= 1 << detector
    # Every subset is tried, so that a glitch in one detector does not spoil the others' event.
    best, chosen = -np.inf, pair
    for extra in range(present + 1):
        if extra & ~present:
            continue
        subset, gain, power, needed = pair | extra, 0.0, 0.0, 0.0
        for one in range(len(members)):
            if subset >> one & 1:
                gain += gains[one]
                power += np.float64(network.reweighted_snr[members[one]]) ** 2
                needed = max(needed, np.float64(network.rival[members[one]]) ** 2)
                for two in range(one):
                    if subset >> two & 1:
                        delay = time[members[one]] - time[members[two]] - (one - two) * shift
                        needed = needed if abs(delay) <= windows[template, one, two] else np.inf
        if power >= needed and gain > best:
            best, chosen = gain, subset
    for detector in range(len(members)):
        if not chosen >> detector & 1:
            members[detector] = -1
    return best
