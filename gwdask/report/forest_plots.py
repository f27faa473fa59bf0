"""The figures of the forest, after those of Kapadia, Dent and Dal Canton (2017)."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.report.plots import WIDTH, as_svg, legend_below, side_by_side
from gwdask.report.text import STATISTICS

_ALPHA, _FOUND = "False-positive rate α", "Detections $N_d$"  # noqa: RUF001
_LINES = dict(
    zip(
        STATISTICS,
        ("#0b5394", "#56b4e9", "#cc2222", "0.55", "#009e73", "#e69f00", "#9467bd", "#8c564b", "k"),
        strict=True,
    )
)
_LEAVES = ("#56b4e9", "#0b5394", "#009e73", "#e69f00", "#9467bd", "#8c564b", "k")
_ROUND = [digit * 10**power for power in range(5) for digit in (1, 2, 5)]


class Surroundings(NamedTuple):
    """What lies round a trigger. Times are seconds from it."""

    title: str
    triggers: Columns
    """`gps`, `snr` and `chirp_mass`."""
    clusters: Columns
    track: tuple[Floats, Floats]
    """The template's times and frequencies."""
    seconds: float
    """How much is shown on each side."""


def detections_plot(curves: Mapping[str, Columns], statistics: Sequence[str]) -> bytes:
    """Each detector's N_d against alpha, for those of `statistics` that it has."""
    figure, panels = side_by_side(len(curves), 3.8)
    for axes, (detector, table) in zip(panels, curves.items(), strict=True):
        for name in statistics:
            curve = select_rows(table, table["statistic"] == name)
            if len(curve["alpha"]):
                axes.errorbar(
                    curve["alpha"], curve["detections"], curve["error"], label=STATISTICS[name],
                    color=_LINES[name], lw=1.3, elinewidth=0.6,
                )  # fmt: skip
        supported = table["alpha"][table["supported"] & (table["statistic"] == "forest")].min()
        axes.axvspan(table["alpha"].min(), supported, color="0.92", lw=0, zorder=0)
        axes.set(xscale="log", xlabel=_ALPHA, title=detector, xmargin=0)
    panels[0].set(ylabel=_FOUND, ylim=(0, None))
    legend_below(figure, panels[0])
    return as_svg(figure)


def scan_plot(scans: Mapping[str, Mapping[str, Any]], curves: Mapping[str, Columns]) -> bytes:
    """N_d against alpha for each setting of the scan, over the baseline."""
    figure, panels = side_by_side(len(scans), 4)
    for axes, (detector, scan) in zip(panels, scans.items(), strict=True):
        alphas, table = scan["alphas"], curves[detector]
        leaves = sorted({curve["leaf_size"] for curve in scan["curves"]})
        weights = sorted({curve["signal_weight"] or 0 for curve in scan["curves"]})
        for curve in sorted(
            scan["curves"], key=lambda c: (c["leaf_size"], c["signal_weight"] or 0)
        ):
            leaf, weight = curve["leaf_size"], curve["signal_weight"]
            axes.errorbar(
                alphas, curve["detections"], curve["scatter"], lw=1.1, elinewidth=0.6,
                color=_LEAVES[leaves.index(leaf) % len(_LEAVES)],
                ls=("--", "-", ":", "-.")[weights.index(weight or 0) % 4],
                label=f"leaves of {leaf}, " + (f"w = {weight:g}" if weight else "unit weights"),
            )  # fmt: skip
        shown = (table["alpha"] >= alphas[0]) & (table["alpha"] <= alphas[-1])
        rival = select_rows(table, shown & (table["statistic"] == "reweighted_snr"))
        colour, label = _LINES["reweighted_snr"], STATISTICS["reweighted_snr"]
        axes.errorbar(rival["alpha"], rival["detections"], color=colour, label=label)
        axes.set(xscale="log", xlabel=_ALPHA, title=detector)
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    panels[0].set(ylabel=_FOUND)
    legend_below(figure, panels[0])
    return as_svg(figure)


def chisq_plot(found: Mapping[str, Columns], noise_counts: Mapping[str, int]) -> bytes:
    """The injections' chi-squared against their SNR, coloured by the forest's alpha."""
    figure, panels = side_by_side(len(found), 3.6)
    least = 1 / max(noise_counts.values())
    for axes, (detector, signals) in zip(panels, found.items(), strict=True):
        signals = select_rows(signals, np.argsort(signals["alpha"], kind="stable"))
        points = axes.scatter(
            signals["snr"], signals["reduced_chisq"], 7, np.maximum(signals["alpha"], least),
            norm=LogNorm(least, 1), cmap="plasma", lw=0, rasterized=True,
        )  # fmt: skip
        axes.set(xscale="log", yscale="log", xlabel="SNR", title=detector)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
            axis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("Reduced χ²")
    figure.colorbar(points, ax=panels, label=_ALPHA, extend="min", pad=0.02)
    return as_svg(figure)


def surroundings_plot(around: Surroundings, chirp_masses: tuple[float, float]) -> bytes:
    """The Q-transform's clusters and the inspiral triggers near one trigger."""
    figure = Figure(figsize=(WIDTH, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    clusters = select_rows(around.clusters, np.argsort(around.clusters["snr"]))
    corners = [("start", "f_start"), ("end", "f_start"), ("end", "f_end"), ("start", "f_end")]
    boxes = PolyCollection(
        np.array([[clusters[x], clusters[y]] for x, y in corners]).transpose(2, 0, 1).tolist(),
        array=clusters["snr"], norm=LogNorm(4, clusters["snr"].max(initial=20)), alpha=0.8,
        edgecolors="face",
    )  # fmt: skip
    left.add_collection(boxes)
    left.plot(clusters["gps"], clusters["frequency"], "x", color="black", ms=5)
    left.plot(*around.track, color="#cc2222", lw=1)
    left.set(yscale="log", ylim=(10, 1200), ylabel="Frequency (Hz)")
    figure.colorbar(boxes, label="Q-transform SNR", format="%g", ticks=_ROUND).minorticks_off()

    triggers, norm = around.triggers, LogNorm(0.99 * chirp_masses[0], 1.01 * chirp_masses[1])
    points = right.scatter(triggers["gps"], triggers["snr"], 14, triggers["chirp_mass"], norm=norm)
    right.set(ylabel="Inspiral SNR", ylim=(5.5, None))
    label = "Chirp mass (solar masses)"
    figure.colorbar(points, label=label, format="%g", ticks=_ROUND).minorticks_off()
    for axes in (left, right):
        axes.set(xlim=(-around.seconds, around.seconds), xlabel="Seconds from the trigger")
    figure.suptitle(around.title, fontsize="medium")
    return as_svg(figure)
