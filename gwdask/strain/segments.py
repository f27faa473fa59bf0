"""Which seconds a search analyses, which it vetoes, and why."""

from typing import Literal

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.arrays import Booleans
from gwdask.strain.masks import INJECTIONS, QUALITY, STATE, Injections, Quality, State, true_runs
from gwdask.strain.store import StrainStore

Categories = Literal["CBC", "BURST"]

# Pulsar and stochastic injections last for months, and look like no transient.
_NO_TRANSIENT_INJECTION = (
    Injections.NO_CBC_HW_INJ | Injections.NO_BURST_HW_INJ | Injections.NO_DETCHAR_HW_INJ
)


def present_segments(store: StrainStore, detector: str) -> segmentlist:
    """The GPS seconds that a detector's files cover, whatever they hold."""
    return _segments(store, detector, store.mask_runs(detector)[1][STATE] != State.ABSENT)


def science_segments(store: StrainStore, detector: str, categories: Categories) -> segmentlist:
    """The GPS seconds of valid data that pass the search's category 1."""
    present, cuts, _ = _failures(store, detector, categories)
    return _segments(store, detector, present & ~np.logical_or.reduce(list(cuts.values())))


def veto_segments(store: StrainStore, detector: str, categories: Categories) -> segmentlist:
    """The GPS seconds that fail the search's category 2, or hold a transient hardware injection."""
    present, _, vetoes = _failures(store, detector, categories)
    return _segments(store, detector, present & np.logical_or.reduce(list(vetoes.values())))


def excluded_segments(
    store: StrainStore, detector: str, categories: Categories
) -> dict[str, segmentlist]:
    """The seconds of a detector's files that are not science or are vetoed, by reason.

    Each second is given the first reason that applies, and reasons with no seconds are left out.
    """
    remaining, cuts, vetoes = _failures(store, detector, categories)
    excluded = {}
    for reason, fails in (cuts | vetoes).items():
        if (remaining & fails).any():
            excluded[reason] = _segments(store, detector, remaining & fails)
            remaining = remaining & ~fails
    return excluded


def _failures(
    store: StrainStore, detector: str, categories: Categories
) -> tuple[Booleans, dict[str, Booleans], dict[str, Booleans]]:
    """For each run: whether the detector has it; and by reason, whether it is cut or vetoed."""
    _, masks = store.mask_runs(detector)

    def fails(row: int, bits: int) -> Booleans:
        return np.asarray(~masks[row] & int(bits), bool)

    cuts = {
        "missing data": (masks[STATE] == State.INCOMPLETE) | fails(QUALITY, Quality.DATA),
        "flat data": masks[STATE] == State.FLAT,
        f"fails {categories} category 1": fails(QUALITY, Quality[f"{categories}_CAT1"]),
    }
    vetoes = {
        "hardware injection": fails(INJECTIONS, _NO_TRANSIENT_INJECTION),
        f"fails {categories} category 2": fails(QUALITY, Quality[f"{categories}_CAT2"]),
    }
    return masks[STATE] != State.ABSENT, cuts, vetoes


def _segments(store: StrainStore, detector: str, runs: Booleans) -> segmentlist:
    edges, _ = store.mask_runs(detector)
    return segmentlist(
        segment(span)
        for first, last in edges[true_runs(runs)].tolist()
        for span in store.layout.spans_of_rows(first, last)
    )
