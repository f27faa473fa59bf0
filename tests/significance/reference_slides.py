"""Time slides the slow way: for each slide, move the triggers, pair them, cluster and count."""

from collections import defaultdict
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np

SECOND = 1_000_000
YEAR = 365.25 * 86_400


class Trigger(NamedTuple):
    detector: int
    template: int
    position: int
    snr: float
    rival: float = 0.0
    role: int = 1
    phase: float = 0.0


class Event(NamedTuple):
    time: int
    rank: float
    members: tuple[Trigger, ...]


def around(difference, length):
    """The distance on a ring."""
    return min(difference % length, -difference % length)


def quadrature(leader, others, delays):
    return sum(member.snr**2 for member in (leader, *others)) ** 0.5


def slide_events(triggers, windows, shift, length, rank=quadrature):
    """The clustered events of the slide that turns detector k by k `shift`.

    Scores rise with the SNR.
    """
    by_template = defaultdict(lambda: defaultdict(list))
    for trigger in triggers:
        by_template[trigger.template][trigger.detector].append(trigger)

    def slid(trigger):
        return (trigger.position - trigger.detector * shift) % length

    def agree(one, two):
        return around(slid(one) - slid(two), length) <= windows[one.detector][two.detector]

    found = []
    for _, lists in sorted(by_template.items()):
        groups = [()]
        for _, own in sorted(lists.items()):
            groups += [
                (*group, new)
                for group, new in product(groups, own)
                if all(agree(old, new) for old in group)
            ]
        for group in groups:
            power = sum(member.snr**2 for member in group)
            if len(group) >= 2 and all(power >= member.rival**2 for member in group):
                leader = max(group, key=lambda member: member.snr)
                others = [member for member in group if member is not leader]
                delays = [(slid(m) - slid(leader) + SECOND) % length - SECOND for m in others]
                if leader.role == 2 or all(member.role for member in group):
                    found.append(Event(slid(leader), rank(leader, others, delays), group))

    lost = set()
    for (first, one), (second, two) in combinations(enumerate(found), 2):
        if around(one.time - two.time, length) <= SECOND:
            earlier = (two.time - one.time) % length <= SECOND
            lost.add(second if (one.rank, earlier) > (two.rank, False) else first)
    return [event for index, event in enumerate(found) if index not in lost]


def live_seconds(live, shift, length, cuts=(), needed=()):
    """The time with two or more detectors live, without a second each side of each of `cuts`.

    Those `needed` must be among them.
    """
    edges = {0, length}
    for detector, segments in enumerate(live):
        own = [edge for span in segments for edge in span]
        own += [cut + side for cut in cuts for side in (-SECOND, SECOND)]
        edges |= {(edge - detector * shift) % length for edge in own}

    def is_live(detector, time):
        time = (time + detector * shift) % length
        cut = any(cut - SECOND <= time < cut + SECOND for cut in cuts)
        return not cut and any(start <= time < end for start, end in live[detector])

    return (
        sum(
            end - start
            for start, end in pairwise(sorted(edges))
            if sum(is_live(detector, start) for detector in range(len(live))) >= 2
            and all(is_live(detector, start) for detector in needed)
        )
        / SECOND
    )


def false_alarm_rates(triggers, windows, ring, slides, removal_rate):
    """Zero-lag events from the loudest, their rates and limit flags, and how many were removed."""
    shifts = [slide * ring.step for slide in range(slides + 1)]
    zero_lag, *others = (slide_events(triggers, windows, shift, ring.length) for shift in shifts)
    zero_lag.sort(key=lambda event: -event.rank)
    background = [event for events in others for event in events]
    cuts, far, is_limit, seconds = [], [], [], None
    numbers = range(len(ring.live))
    together = {
        detectors: sum(live_seconds(ring.live, s, ring.length, (), detectors) for s in shifts[1:])
        for size in range(2, len(numbers) + 1)
        for detectors in combinations(numbers, size)
    }
    uncut = sum(live_seconds(ring.live, shift, ring.length) for shift in shifts[1:])
    for event in zero_lag:
        if seconds is None:
            seconds = sum(live_seconds(ring.live, shift, ring.length, cuts) for shift in shifts[1:])
        live = {number for number in numbers if event.time in ring.live[number]}
        possible = {own: time for own, time in together.items() if live >= set(own)}
        seen = (tuple(m.detector for m in e.members) for e in background if e.rank >= event.rank)
        louder = sum(1 / possible[own] for own in seen if own in possible)
        far.append((1 / max(possible.values()) + louder) * YEAR * uncut / seconds)
        is_limit.append(louder == 0)
        if (1 + sum(e.rank >= event.rank for e in background)) * YEAR / seconds < removal_rate:
            cuts.append(event.time)
            seconds = None
            background = [
                other
                for other in background
                if all(abs(member.position - event.time) > SECOND for member in other.members)
            ]
    return zero_lag, np.array(far), np.array(is_limit), len(cuts)


def loudest(times, loudness, window):
    """Which have none louder within `window`, nor an equal earlier in the list."""
    near = np.abs(times[:, None] - times) <= window
    earlier = np.tri(len(times), k=-1, dtype=bool)
    beaten = (loudness > loudness[:, None]) | ((loudness == loudness[:, None]) & earlier)
    return ~(near & beaten).any(axis=1)
