"""The figures of the detectors' state, and of the injections that were found and missed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.report.plots import COLOURS, WIDTH, as_svg, legend_below, plain_ticks, side_by_side

_MOST_INJECTIONS = 1500


class State(NamedTuple):
    """One detector, at some times that are spread over the run."""

    gps: Floats
    frequencies: Floats
    asds: Floats
    """Shaped (times, frequencies); NaN outside the band."""
    ranges: Floats
    """Mpc."""
    glitch_rate: tuple[Floats, Floats] | None
    """The GPS edges of some bins, and the glitches in a live hour of each."""


def spectra_plot(states: Mapping[str, State], f_low: float) -> bytes:
    """Each detector's median noise curve, and the band that holds nine tenths of its curves."""
    figure = Figure(figsize=(WIDTH, 3.8), layout="constrained")
    axes, lowest = figure.subplots(), np.inf
    for name, state in states.items():
        inside = np.isfinite(state.asds).all(axis=0) & (state.frequencies >= f_low)
        low, middle, high = np.percentile(state.asds[:, inside], (5, 50, 95), axis=0)
        axes.loglog(state.frequencies[inside], middle, color=COLOURS[name], lw=1, label=name)
        axes.fill_between(
            state.frequencies[inside], low, high, color=COLOURS[name], alpha=0.25, lw=0
        )
        lowest = min(lowest, low.min())
    axes.set(xlabel="Frequency (Hz)", ylabel="Strain / √Hz", ylim=(lowest / 1.5, 300 * lowest))
    axes.margins(x=0)
    plain_ticks(axes.xaxis)
    axes.legend(frameon=False)
    return as_svg(figure)


def history_plot(states: Mapping[str, State]) -> bytes:
    """The range, and the rate of glitches where that is known."""
    epoch = min(state.gps[0] for state in states.values()) // 1
    count = 1 + any(state.glitch_rate for state in states.values())
    figure = Figure(figsize=(WIDTH, 0.6 + 2 * count), layout="constrained")
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    for name, state in states.items():
        panels[0].plot(
            (state.gps - epoch) / 3600, state.ranges, ".", color=COLOURS[name], label=name
        )
        if state.glitch_rate:
            edges, rates = state.glitch_rate
            panels[1].stairs(rates, (edges - epoch) / 3600, color=COLOURS[name], baseline=None)
    for axes, label in zip(panels, ("Range (Mpc)", "Transients an hour"), strict=False):
        axes.set(ylabel=label, ylim=(0, 1.1 * axes.get_ylim()[1]))
    panels[-1].set_xlabel(f"Hours from GPS {epoch:.0f}")
    legend_below(figure, panels[0])
    return as_svg(figure)


def found_plot(injections: Columns, far: float) -> bytes:
    """One row for each injection. Those as rare as `far` a year count as found."""
    figure, (by_mass, by_time) = side_by_side(2, 3.8)
    own = select_rows(injections, injections["optimal_snr"] > 3)
    own = select_rows(own, slice(None, None, len(own["gps"]) // _MOST_INJECTIONS + 1))
    found, epoch = own["far"] <= far * (1 + 1e-9), injections["gps"].min() // 1
    for axes, x in ((by_mass, own["mass1"] + own["mass2"]), (by_time, (own["gps"] - epoch) / 3600)):
        for rows, marker, colour, label in (
            (~found, "x", "#c0392b", "missed"),
            (found, ".", "#0b5394", f"found at {far:.3g} a year"),
        ):
            axes.plot(x[rows], own["optimal_snr"][rows], marker, color=colour, label=label, ms=4)
    by_mass.set(
        xscale="log", yscale="log", xlabel="Total mass (solar masses)", ylabel="Optimal SNR"
    )
    plain_ticks(by_mass.xaxis)
    plain_ticks(by_mass.yaxis)
    by_time.set_xlabel(f"Hours from GPS {epoch:.0f}")
    legend_below(figure, by_mass)
    return as_svg(figure)
