"""The report's figures, as SVG."""

import io
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.projections import get_projection_class, register_projection
from matplotlib.ticker import LogLocator, NullFormatter
from scipy.special import gammaincinv

from gwdask.arrays import Columns, Floats
from gwdask.significance.slides import YEAR

COLOURS = {"H1": "#d62728", "K1": "#e69f00", "L1": "#1f77b4", "V1": "#9467bd"}
WIDTH = 8.5
_MOST_POINTS = 300
_DRAWING = threading.RLock()


class Trace(NamedTuple):
    """One detector's band-passed whitened strain round a candidate, and a model of its signal."""

    detector: str
    time: Floats
    """Seconds from the candidate."""
    strain: Floats
    model: Floats | None


def significance_plot(candidates: Columns, coincident_seconds: float) -> bytes:
    """The number of coincidences that are as rare as each, against what noise would give."""
    coincident = ~candidates["single_detector"]
    years, limit = 1 / candidates["far"][coincident], candidates["far_is_limit"][coincident]
    order = np.argsort(-years, kind="stable")
    years, limit, count = years[order], limit[order], np.arange(1, len(years) + 1)
    shown = np.unique(np.geomspace(1, len(years), _MOST_POINTS).round().astype(int)) - 1

    figure = Figure(figsize=(WIDTH, 4), layout="constrained")
    axes = figure.subplots()
    # In noise, the false alarms expected up to the n-th event follow a gamma distribution.
    number, observed = np.geomspace(1, 2 * len(years) + 8, 100), coincident_seconds / YEAR
    for tail, label in ((0.00135, "noise: 68, 95 and 99.7 %"), (0.0228, None), (0.159, None)):
        rare, common = (observed / gammaincinv(number, share) for share in (tail, 1 - tail))
        axes.fill_betweenx(number, common, rare, color="0.5", alpha=0.18, lw=0, label=label)
    axes.plot(observed / number, number, "--", color="0.3", lw=1, label="expected from noise")
    for is_limit, marker, label in ((False, "o", "coincidences"), (True, ">", "lower limits")):
        if len(points := shown[limit[shown] == is_limit]):
            axes.plot(
                years[points],
                count[points],
                marker,
                color="#0b5394",
                ms=4 + 3 * is_limit,
                label=label,
            )
    axes.set(xscale="log", yscale="log", xlabel="Inverse false-alarm rate (years)")
    axes.set(ylabel="Number at least as rare", ylim=(0.8, number[-1]))
    axes.legend(frameon=False)
    return as_svg(figure)


def curve_plot(curve: Columns) -> bytes:
    """One search's rows of `BACKGROUND`."""
    figure, (axes,) = side_by_side(1, 3.4)
    axes.plot(curve["rank"], curve["far"], color="#0b5394", lw=1.3)
    axes.set(yscale="log", xlabel="Rank", ylabel="False alarms a year")
    return as_svg(figure)


def draw_trace(axes: Axes, trace: Trace, label: str) -> None:
    """The strain, and over it the model under this `label`."""
    axes.plot(trace.time, trace.strain, color=COLOURS[trace.detector], lw=0.9, label=trace.detector)
    if trace.model is not None:
        axes.plot(trace.time, trace.model, color="black", lw=1, label=label)
    axes.legend(frameon=False, loc="upper left", ncols=2)
    axes.margins(x=0, y=0.2)


def strain_plot(traces: Sequence[Trace], gps: float) -> bytes:
    """Each detector's strain with the template over it."""
    figure = Figure(figsize=(WIDTH, 0.6 + 1.5 * len(traces)), layout="constrained")
    panels = figure.subplots(len(traces), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, trace in zip(panels, traces, strict=True):
        draw_trace(axes, trace, "template")
    panels[-1].set_xlabel(f"Seconds from GPS {gps:.3f}")
    figure.supylabel("Whitened strain (noise RMS)", fontsize="medium")
    return as_svg(figure)


def timeline_plot(live: Mapping[str, Floats], gates: Columns, marks: Floats) -> bytes:
    """Each detector's `live` GPS segments, its gates, and the candidates at the times `marks`."""
    epoch = min(segments[0, 0] for segments in live.values() if len(segments)) // 1
    figure = Figure(figsize=(WIDTH, 1.2 + 0.35 * len(live)), layout="constrained")
    axes = figure.subplots()
    for row, (name, segments) in enumerate(live.items()):
        bars = [(start - epoch, end - start) for start, end in segments.tolist()]
        axes.broken_barh(bars, (row - 0.3, 0.6), color=COLOURS[name], alpha=0.6, lw=0)
    if len(gates["gps"]):
        rows = [list(live).index(name) for name in gates["detector"]]
        axes.plot(gates["gps"] - epoch, rows, "x", color="black", label="gate")
    if len(marks):
        axes.plot(
            marks - epoch, np.full(len(marks), -0.7), "v", color="#0b5394", label="first candidates"
        )
    if len(marks) or len(gates["gps"]):
        figure.legend(frameon=False, loc="outside upper right", ncols=2)
    axes.set_yticks(range(len(live)), list(live))
    axes.set(ylim=(len(live) - 0.5, -1.1), xlabel=f"Seconds from GPS {epoch:.0f}")
    return as_svg(figure)


def importance_plot(importances: Mapping[str, Mapping[str, float]], loss: str) -> bytes:
    """Each feature's share of the fall in a `loss`, for each detector or model."""
    first = next(iter(importances.values()))
    names = sorted(first, key=lambda name: -sum(own[name] for own in importances.values()))
    figure = Figure(figsize=(WIDTH, max(4.8, 0.2 * len(names))), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(importances)
    for index, (label, own) in enumerate(importances.items()):
        places = np.arange(len(names)) - 0.4 + height * (index + 0.5)
        axes.barh(places, [own[n] for n in names], height, color=COLOURS.get(label), label=label)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"Share of the fall in {loss}")
    axes.legend(frameon=False, loc="lower right")
    return as_svg(figure)


def side_by_side(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """A figure with a row of panels that share their vertical axis."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(1, count, sharey=True, squeeze=False)[0])


def plain_ticks(axis: Axis) -> None:
    """On a logarithmic axis, 20 and 50 in place of powers of ten."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


@contextmanager
def own_style() -> Iterator[None]:
    """Matplotlib's own style and axes, both of which importing GWpy replaces."""
    # Matplotlib cannot draw in two threads at once, and a worker may share the command's process.
    with _DRAWING, matplotlib.style.context("default"):
        theirs = get_projection_class()
        register_projection(Axes)
        try:
            yield
        finally:
            register_projection(theirs)


def legend_below(figure: Figure, axes: Axes) -> None:
    """One panel's legend, for them all."""
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, frameon=False, loc="outside lower center", ncols=3, fontsize="small")


def as_svg(figure: Figure) -> bytes:
    # Left to `savefig`, the layout would cost a second drawing.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
