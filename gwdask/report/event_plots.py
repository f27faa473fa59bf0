"""The figures of one event's page."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gwdask.arrays import Floats
from gwdask.report.plots import COLOURS, WIDTH, as_svg

_REGIONS = {"50 %": "#0b5394", "90 %": "#8db8e0"}


def snr_plot(series: Mapping[str, tuple[Floats, Floats]], gps: float) -> bytes:
    """By detector, the seconds from `gps` and the SNR."""
    figure = Figure(figsize=(WIDTH, 2.8), layout="constrained")
    axes = figure.subplots()
    for name, (time, snr) in series.items():
        axes.plot(time, snr, color=COLOURS[name], lw=1.1, label=name)
    axes.set(xlabel=f"Seconds from GPS {gps:.3f}", ylabel="SNR", ylim=(0, None))
    axes.margins(x=0)
    axes.legend(frameon=False)
    return as_svg(figure)


def sky_plot(levels: Floats, areas: Floats) -> bytes:
    """Credible `levels` on a grid of declination by right ascension, and the regions' `areas`."""
    figure = Figure(figsize=(WIDTH, 4.6), layout="constrained")
    axes = figure.add_subplot(projection="mollweide")
    # Right ascension rises to the left, as on the sky.
    across, up = np.linspace(np.pi, -np.pi, levels.shape[1]), np.linspace(-1, 1, len(levels))
    axes.contourf(across, up * np.pi / 2, levels, [-1, 0.5, 0.9], colors=list(_REGIONS.values()))
    hours = np.arange(3, 24, 3)
    axes.set_xticks(np.pi - hours * np.pi / 12, [f"{hour}h" for hour in hours])
    axes.grid(color="0.85")
    regions = zip(_REGIONS.items(), areas, strict=True)
    keys = [Patch(color=own, label=f"{name}: {area:,.0f} deg²") for (name, own), area in regions]
    figure.legend(handles=keys, frameon=False, loc="outside lower center", ncols=2)
    return as_svg(figure)
