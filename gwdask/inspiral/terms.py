"""What a coincidence adds to its triggers' scores, under each ranking.

Its total is the sum of the scores, its template's term, the `pair_term` of the leading trigger and
one other, and the `further_term` of each of the rest. The rank is the total, or its root.
"""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Columns, Floats, Integers
from gwdask.inspiral import agreement
from gwdask.inspiral.agreement import DELAYS, PHASES, RATIOS, SignalDensity, draw_arrivals
from gwdask.kernels.compiled import leaf
from gwdask.significance.slides import SECOND

QUADRATURE, PRODUCTION, LIKELIHOOD = range(3)
# PyCBC's, which only shift its ranks.
_REFERENCE_SNR, _BENCHMARK_LOG_RATE = 5.0, -14.6
# No term exceeds the best that an SNR has at this reach, which lets most pairs be passed over.
_CEILING_SNR = {PRODUCTION: (4.0, 1.3), LIKELIHOOD: (4.5, 1.0)}
# Templates share a table if the logs of their bandwidths are this close.
_CLASS_WIDTH = 0.15


class Terms(NamedTuple):
    """Of one run. Arrays over detectors are in the order of their names."""

    kind: int
    windows: Integers
    """For each template and pair of detectors, by how many microseconds their times may differ."""
    templates: Floats
    benchmarks: Floats
    """Each template's typical `sigma` in the second most sensitive detector."""
    typical: Floats
    """Each detector's usual `sigma` over the benchmark."""
    singles: Floats
    """For each detector, the log of the signals in a unit of amplitude, at an amplitude of 1."""
    classes: Integers
    tables: Floats
    """For each class of templates and pair of detectors: see `gwdask.inspiral.agreement`."""
    steps: Floats
    """For each pair of detectors, the `Steps` of its tables."""
    pair_ceiling: float
    further_ceiling: float

    @classmethod
    def of(cls, table: Columns) -> Terms:
        """From their `_asdict` as arrays."""
        return cls._make(table[n] if table[n].ndim else table[n].item() for n in cls._fields)

    def rank(self, totals: Floats) -> Floats:
        """Of coincidences."""
        return np.sqrt(totals) if self.kind == QUADRATURE else totals

    def least_total(self, rank: float) -> float:
        """That can give this rank, with room for rounding."""
        total = max(rank, 0) ** 2 if self.kind == QUADRATURE else rank
        return total - 1e-6 * (1 + abs(total))

    def least_scores(self, peaks: Floats, rank: float) -> Floats:
        """That can give this rank, where the highest are `peaks`: both (templates, detectors)."""
        most = np.full(peaks.shape, -np.inf)
        further = np.maximum(peaks.astype(float) + self.further_ceiling, 0)
        for own, other in permutations(range(peaks.shape[1]), 2):
            rest = np.delete(further, [own, other], axis=1).sum(axis=1)
            most[:, own] = np.maximum(most[:, own], peaks[:, other] + rest)
        needed = self.least_total(rank) - self.pair_ceiling - self.templates
        return np.asarray(needed[:, None] - most)


class Member(NamedTuple):
    """A trigger in a coincidence."""

    detector: int
    time: int
    """Microseconds, after sliding."""
    snr: float
    phase: float
    sigma: float


def quadrature_terms(windows: Integers) -> Terms:
    """With them, the rank is the quadrature sum of SNRs whose squares are the scores."""
    templates, detectors, _ = windows.shape
    return Terms(
        QUADRATURE, windows, np.zeros(templates), np.ones(templates), np.ones(detectors),
        np.zeros(detectors), np.zeros(templates, np.int64), np.zeros((0,) * 6, np.float32),
        np.zeros((detectors, detectors, 3)), 0.0, 0.0,
    )  # fmt: skip


def usual_sigmas(sigmas: Floats) -> tuple[Floats, Floats]:
    """The `benchmarks` and `typical` of `Terms`, from each template's in two or more detectors."""
    benchmarks = np.sort(sigmas, axis=1)[:, -2]
    return benchmarks, np.median(sigmas / benchmarks[:, None], axis=0)


def likelihood_terms(
    kind: int, detectors: Sequence[str], windows: Integers, bank: Columns
) -> Terms:
    """With them, the rank is the log of the rate of signals over that of noise.

    A score is minus the log of its trigger's rate in noise. `bank` has each template's `log_prior`
    and its `template_moments` in each detector.
    """
    benchmarks, typical = usual_sigmas(bank["sigma"])
    arrivals, count = draw_arrivals(detectors, typical), len(detectors)
    widths, centres = (bank[name].mean(axis=1) for name in ("bandwidth", "mean_frequency"))
    levels = np.log(widths) // _CLASS_WIDTH * (kind == LIKELIHOOD)
    _, classes, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    shapes = np.transpose([np.bincount(classes, own) / sizes for own in (centres, widths)])

    tables = np.full((len(sizes), count, count, RATIOS, DELAYS, PHASES), -1e3, np.float32)
    steps = np.ones((count, count, 3))
    for pair in permutations(range(count), 2):
        if kind == PRODUCTION:
            tables[:, *pair] = agreement.production_table(arrivals, *pair)
            steps[pair] = agreement.PRODUCTION_STEPS
        else:
            density = SignalDensity(arrivals, *pair, windows[:, *pair].max() / SECOND)
            tables[:, *pair] = [density.table(*shape) for shape in shapes]
            steps[pair] = density.steps

    singles = np.log(3 * np.mean(abs(arrivals.amplitude) ** 3, axis=1))
    (snr, reach), best = _CEILING_SNR[kind], tables.max(axis=(0, 2, 3, 4, 5)).astype(float)
    templates = bank["log_prior"]
    if kind == PRODUCTION:
        templates = templates + math.log(len(templates)) + _BENCHMARK_LOG_RATE
        ceilings = best.max() + _production_signals(snr, reach), best.max()
    else:
        ceilings = best.max() - 5 * math.log(snr), np.max(best - singles) - math.log(snr)
    return Terms(
        kind, windows, templates, benchmarks, typical, singles, classes, tables, steps,
        *map(float, ceilings),
    )  # fmt: skip


@leaf
def pair_term(terms: Terms, template: int, one: Member, two: Member) -> float:
    """Of any two triggers."""
    if terms.kind == QUADRATURE:
        return 0.0
    quieter, louder = (two, one) if two.snr < one.snr else (one, two)
    if terms.kind == PRODUCTION:
        reach = min(one.sigma, two.sigma) / terms.benchmarks[template]
        term = _look_up(terms, template, quieter, louder) + _production_signals(quieter.snr, reach)
    else:
        term = _look_up(terms, template, louder, quieter)
        term -= 5 * math.log(_amplitude(terms, template, louder))
    return min(term, terms.pair_ceiling)


@leaf
def further_term(terms: Terms, template: int, leader: Member, other: Member) -> float:
    """Of a third or a fourth trigger, which is compared with the leading one alone."""
    if terms.kind == QUADRATURE:
        return 0.0
    term = _look_up(terms, template, leader, other)
    if terms.kind == LIKELIHOOD:
        term -= terms.singles[leader.detector] + math.log(_amplitude(terms, template, leader))
    return min(term, terms.further_ceiling)


@leaf
def _production_signals(snr: float, reach: float) -> float:
    return 3 * math.log(reach) - 4 * math.log(snr / _REFERENCE_SNR)


@leaf
def _amplitude(terms: Terms, template: int, member: Member) -> float:
    """The SNR that it would have, were its detector as sensitive as usual."""
    usual = terms.benchmarks[template] * terms.typical[member.detector]
    return float(member.snr * usual / member.sigma)


@leaf
def _look_up(terms: Terms, template: int, first: Member, second: Member) -> float:
    one, two = first.detector, second.detector
    ratio = _amplitude(terms, template, second) / _amplitude(terms, template, first)
    delay = (first.time - second.time) / SECOND / terms.steps[one, two, 1]
    phase = (first.phase - second.phase) % (2 * np.pi)
    return float(
        terms.tables[
            terms.classes[template], one, two,
            round(min(ratio / terms.steps[one, two, 0], RATIOS - 1)),
            min(max(round(delay) + DELAYS // 2, 0), DELAYS - 1),
            round(phase / terms.steps[one, two, 2]) % PHASES,
        ]
    )  # fmt: skip
