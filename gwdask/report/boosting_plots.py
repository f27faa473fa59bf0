"""The figures that compare the burst search's rankings, after those of Mishra et al. (2021)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gwdask.arrays import Columns, select_rows
from gwdask.report.plots import WIDTH, as_svg, legend_below, side_by_side
from gwdask.report.text import RANKINGS

_LINES = dict(zip(RANKINGS, ("#0b5394", "#cc2222", "#e69f00"), strict=True))
_FAR = "False alarms a year"
_MOST_SETS = 4


def efficiency_plot(table: Columns) -> bytes:
    """From the rows of `BURST_EFFICIENCY`, each whole set against the false-alarm rate."""
    figure, curves = _by_set(select_rows(table, np.isnan(table["lightest"])))
    for axes, name, own in curves:
        far, found, error = own["far"], own["efficiency"], own["error"]
        axes.plot(far, found, color=_LINES[name], lw=1.3, label=RANKINGS[name])
        axes.fill_between(far, found - error, found + error, color=_LINES[name], alpha=0.2, lw=0)
        axes.set(xscale="log", xmargin=0, xlabel=_FAR)
    legend_below(figure, figure.axes[0])
    return as_svg(figure)


def mass_plot(table: Columns) -> bytes:
    """From the same rows, the bins of mass; or nothing if there are none."""
    if np.isnan(table["lightest"]).all():
        return b""
    figure, curves = _by_set(select_rows(table, np.isfinite(table["lightest"])))
    for axes, name, own in curves:
        half = (own["heaviest"] - own["lightest"]) / 2
        axes.errorbar(
            own["lightest"] + half, own["efficiency"], own["error"], half, fmt="o", ms=3, lw=0.9,
            color=_LINES[name], label=RANKINGS[name],
        )  # fmt: skip
        axes.set_xlabel("Total mass ($M_\\odot$)")
    legend_below(figure, figure.axes[0])
    return as_svg(figure)


def background_plot(table: Columns) -> bytes:
    """The rate against the rank, from the rows of `BURST_BACKGROUND`."""
    figure, (axes,) = side_by_side(1, 3.6)
    for name, own in _by_ranking(select_rows(table, table["events"] > 0)):
        axes.plot(own["rank"], own["far"], color=_LINES[name], lw=1.3, label=RANKINGS[name])
    axes.set(yscale="log", xlim=(0, None), xlabel="Rank: $\\eta_r$, or $\\eta_1$", ylabel=_FAR)
    legend_below(figure, axes)
    return as_svg(figure)


def feature_plot(histograms: Mapping[str, Mapping[str, Sequence[float]]]) -> bytes:
    """By feature, the shares of the `signals` and the `noise` between its `edges`."""
    figure = Figure(figsize=(WIDTH, 5.4), layout="constrained")
    panels = figure.subplots(3, -(-len(histograms) // 3)).ravel()
    for axes, (name, own) in zip(panels, histograms.items(), strict=False):
        axes.stairs(own["noise"], own["edges"], fill=True, color="0.75", label="background")
        axes.stairs(own["signals"], own["edges"], color=_LINES["learned"], label="injections")
        axes.set_title(name, fontsize="small")
        axes.set_yticks([])
        axes.tick_params(labelsize="x-small")
    legend_below(figure, panels[0])
    return as_svg(figure)


def _by_set(table: Columns) -> tuple[Figure, list[tuple[Axes, str, Columns]]]:
    """A panel for each set, and each ranking's rows for it."""
    sets = list(dict.fromkeys(table["set"].tolist()))
    across = min(len(sets), _MOST_SETS)
    down = -(-len(sets) // across)
    figure = Figure(figsize=(WIDTH, 0.5 + 2.9 * down), layout="constrained")
    curves = []
    for number, title in enumerate(sets):
        axes = figure.add_subplot(down, across, number + 1, ylim=(0, 1.02))
        axes.set_title(title, parse_math=False)
        axes.tick_params(labelleft=number % across == 0)
        rows = select_rows(table, table["set"] == title)
        curves += [(axes, name, own) for name, own in _by_ranking(rows)]
    figure.supylabel("Share of the recovered volume", fontsize="medium")
    return figure, curves


def _by_ranking(table: Columns) -> Iterator[tuple[str, Columns]]:
    for name in RANKINGS:
        if (own := table["ranking"] == name).any():
            yield name, select_rows(table, own)
