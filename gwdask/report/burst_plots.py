"""The figure of a burst candidate."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gwdask.arrays import Columns
from gwdask.report.plots import WIDTH, Trace, as_svg, draw_trace

_COLUMNS, _ROWS = 400, 256
# The figure spans all but this share of the signal's energy at each end, and so many seconds more.
_LEFT_OUT, _BESIDE = 0.01, 0.1


def event_plot(pixels: Columns, traces: Sequence[Trace], gps: float) -> bytes:
    """The pixels of all levels on top of each other, and each detector's strain and waveform."""
    energy = np.cumsum(np.sum([trace.model**2 for trace in traces if trace.model is not None], 0))
    ends = traces[0].time[np.searchsorted(energy / energy[-1], [_LEFT_OUT, 1 - _LEFT_OUT])]
    start, end = ends[0] - _BESIDE, ends[1] + _BESIDE
    times, frequencies, durations = pixels["time"], pixels["frequency"], pixels["duration"]
    widths = 1 / (2 * durations)
    top = min(1.15 * (frequencies + widths / 2).max(), 512)
    in_time = abs(np.linspace(start, end, _COLUMNS)[:, None] - times) < durations / 2
    in_band = abs(np.linspace(0, top, _ROWS)[:, None] - frequencies) < widths / 2
    image = np.ma.masked_equal((in_band * pixels["energy"]) @ in_time.T, 0)

    figure = Figure(figsize=(WIDTH, 2.6 + 1.1 * len(traces)), layout="constrained")
    upper, *panels = figure.subplots(
        1 + len(traces), sharex=True, height_ratios=[2] + [1] * len(traces)
    )
    drawn = upper.imshow(
        image,
        "YlGnBu",
        origin="lower",
        extent=(start, end, 0, top),
        aspect="auto",
        vmin=-0.15 * image.max(),
        interpolation="none",
    )
    figure.colorbar(drawn, label="Signal energy", pad=0.01).ax.set_ylim(bottom=0)
    upper.set_ylabel("Frequency (Hz)")
    for axes, trace in zip(panels, traces, strict=True):
        shown = (trace.time >= start) & (trace.time <= end)
        model = None if trace.model is None else trace.model[shown]
        draw_trace(
            axes,
            Trace(trace.detector, trace.time[shown], trace.strain[shown], model),
            "reconstruction",
        )
        axes.set_ylabel("Whitened")
    panels[-1].set_xlabel(f"Seconds from GPS {gps:.3f}")
    return as_svg(figure)
