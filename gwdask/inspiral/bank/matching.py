"""Matches between waveforms, maximised over time and phase, from a few dozen frequencies.

Two waveforms that match well differ by a phase that is smooth in frequency, however long they
are. Their overlap is therefore a sum over a coarse grid, and its best time follows from a straight
line through that phase, refined by Newton's method.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.bank.grid import Whitened
from gwdask.kernels.compiled import kernel
from gwdask.kernels.lanes import (
    LANE_NUMBERS,
    LANES,
    any_greater,
    if_greater,
    load,
    spread,
    store,
    total,
    unit_circle,
)

# The screen looks at the frequencies that part a signal's power into this many equal shares.
_PROBES = 8
# How far an estimate of the mismatch may exceed the allowed one before a pair is dropped.
_SLACK = 1.5


def find_matches(signals: Whitened, templates: Whitened, floor: float) -> csr_array:
    """The matches that reach `floor`, shaped (signals, templates)."""
    if not len(signals) or not len(templates):
        return csr_array((len(signals), len(templates)), dtype=np.float32)
    power = signals.amplitude**2
    allowed = _SLACK * 2 * (1 - floor) / (2 * np.pi) ** 2  # as a variance, in turns squared

    # Only templates whose phase bends like the signal's can match it. The Cauchy-Schwarz
    # inequality says how much the bends may differ.
    bend = _bend(signals.frequencies, power.min(axis=0))
    used = bend != 0
    reach = np.sqrt(allowed * (bend[used] ** 2 / power[:, used]).sum(axis=1))
    template_bends, signal_bends = templates.turns @ bend, signals.turns @ bend
    order = np.argsort(template_bends, kind="stable")
    first = np.searchsorted(template_bends[order], signal_bends - reach, "left")
    last = np.searchsorted(template_bends[order], signal_bends + reach, "right")

    templates = templates[order]
    by_frequency = np.zeros((len(signals.frequencies), len(templates) + LANES), np.float32)
    by_frequency[:, : len(templates)] = templates.turns.T
    offsets = (signals.frequencies / signals.frequencies[0] - 1).astype(np.float32)

    counts = np.zeros(len(signals) + 1, np.int64)
    columns, values, row = [], [], 0
    while row < len(signals):
        found = np.empty(len(templates) + 2**18, np.int32)
        match = np.empty(len(found), np.float32)
        row, size = _scan(
            signals.amplitude, signals.turns, signals.length,
            templates.amplitude, templates.turns, templates.length, by_frequency,
            offsets, first, last, allowed, floor, row, counts[1:], found, match,
        )  # fmt: skip
        columns.append(order[found[:size]].astype(np.int32))
        values.append(match[:size])
    return csr_array(
        (np.concatenate(values), np.concatenate(columns), np.cumsum(counts)),
        shape=(len(signals), len(templates)),
    )


def _bend(frequencies: Floats, power: Floats) -> Floats:
    """Weights that measure the chirp in a phase, and are blind to its time and offset."""
    # Where there is little power, phases may differ by any amount.
    share = np.cumsum(power, dtype=float) - power / 2
    inside = (power > 0) & (abs(share - power.sum() / 2) < 0.48 * power.sum())
    bend = np.zeros(len(power))
    if inside.sum() > 2:
        frequencies, weight = frequencies[inside], power[inside].astype(float)
        chirp = (frequencies / frequencies[0]) ** (-5 / 3)
        line = np.polyval(np.polyfit(frequencies, chirp, 1, w=np.sqrt(weight)), frequencies)
        bend[inside] = weight * (chirp - line)
    return bend


@kernel
def _scan(
    amplitude: Floats, turns: Floats, length: Floats,
    template_amplitude: Floats, template_turns: Floats, template_length: Floats,
    by_frequency: Floats, offsets: Floats, first: Integers, last: Integers, allowed: float,
    floor: float, start: int, counts: Integers, found: Integers, match: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Fill `found` and `match` for the signals from `start` on; return the next and the count."""
    probes = np.empty(_PROBES, np.int64)
    tilt = np.empty(_PROBES, np.float32)
    scatter = np.empty(LANES, np.float32)
    size, (nodes, stride) = 0, by_frequency.shape
    weights, differences = np.empty(nodes, np.float32), np.empty(nodes, np.float32)
    limit = allowed * _PROBES
    for row in range(start, len(amplitude)):
        if size + last[row] - first[row] > len(found):
            return row, size
        _choose_probes(amplitude, row, offsets, probes, tilt)
        for block in range(first[row], last[row], LANES):
            # The scatter of the phase difference about a straight line, at the probes alone.
            plain = tilted = squared = spread(0.0)
            for index in range(_PROBES):
                probe = probes[index]
                difference = load(by_frequency, probe * stride + block) - turns[row, probe]
                plain += difference
                tilted += difference * tilt[index]
                squared += difference * difference
            squared -= plain * plain * (1 / _PROBES) + tilted * tilted
            if not any_greater(limit, squared):
                continue
            store(scatter, 0, squared)
            for column in range(block, min(block + LANES, last[row])):
                if scatter[column - block] >= limit:
                    continue
                shared = min(length[row], template_length[column]) - load(LANE_NUMBERS, 0)
                for node in range(0, nodes, LANES):
                    here, there = row * nodes + node, column * nodes + node
                    weight = load(amplitude, here) * load(template_amplitude, there)
                    filled = if_greater(shared - node, 1.0, 1.0, shared - node)
                    store(weights, node, weight * filled)
                    store(differences, node, load(turns, here) - load(template_turns, there))
                value = _match(weights, differences, offsets, floor)
                if value >= floor:
                    found[size], match[size] = column, value
                    size += 1
                    counts[row] += 1
    return len(amplitude), size


@kernel
def _choose_probes(
    amplitude: Floats, row: int, offsets: Floats, probes: Integers, tilt: Floats
) -> None:
    """Find the middle of each share of the power, and the unit vector of a shift in time there."""
    node, power, mean, norm = -1, 0.0, 0.0, 1e-12
    for index in range(_PROBES):
        while power < (index + 0.5) / _PROBES:
            node += 1
            power += amplitude[row, node] * amplitude[row, node]
        probes[index] = node
        mean += offsets[node] / _PROBES
    for index in range(_PROBES):
        tilt[index] = offsets[probes[index]] - mean
        norm += tilt[index] * tilt[index]
    for index in range(_PROBES):
        tilt[index] /= math.sqrt(norm)


@kernel
def _match(weights: Floats, differences: Floats, offsets: Floats, floor: float) -> float:
    """The match of two waveforms, from the products of their amplitudes and the differences of
    their turns; or some lower number, if it is below `floor`."""
    nodes = len(offsets)
    w = wf = wff = wd = wdf = spread(0.0)
    for node in range(0, nodes, LANES):
        weight, difference, f = load(weights, node), load(differences, node), load(offsets, node)
        w += weight
        wf += weight * f
        wff += weight * f * f
        wd += weight * difference
        wdf += weight * f * difference
    norm = total(w)
    if norm < floor:
        return 0.0
    mean = total(wf) / norm
    slope = (total(wdf) - mean * total(wd)) / (total(wff) - mean * mean * norm + 1e-9)

    best = 0.0
    for _ in range(4):
        re = im = re_f = im_f = re_ff = im_ff = spread(0.0)
        for node in range(0, nodes, LANES):
            weight, f = load(weights, node), load(offsets, node) - mean
            cos, sin = unit_circle(load(differences, node) - f * slope)
            re += weight * cos
            im += weight * sin
            re_f += weight * cos * f
            im_f += weight * sin * f
            re_ff += weight * cos * f * f
            im_ff += weight * sin * f * f
        x, y, x_f, y_f = total(re), total(im), total(re_f), total(im_f)
        square = x * x + y * y
        best = max(best, square)
        rise = x * y_f - y * x_f
        curvature = x * total(re_ff) + y * total(im_ff) - x_f * x_f - y_f * y_f
        gain = rise * rise / curvature
        if not gain > 1e-4 or square + 2 * gain < floor * floor:
            break
        slope += np.float32(rise / curvature / (2 * math.pi))
    return math.sqrt(best)
