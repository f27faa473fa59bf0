"""The figure of a run's sensitive distance."""

import numpy as np

from gwdask.arrays import Columns, select_rows
from gwdask.report.plots import as_svg, legend_below, plain_ticks, side_by_side


def sensitivity_plot(table: Columns) -> bytes:
    """Rows of `SENSITIVITY` of one search: against the rate, and against mass near one a year."""
    figure, (by_rate, by_mass) = side_by_side(2, 3.8)
    table = select_rows(table, (table["detectors"] == "") & (table["distance"] > 0))
    far = min(table["far"], key=lambda far: abs(np.log(far)))
    for name in dict.fromkeys(table["set"].tolist()):
        own, binned = table["set"] == name, np.isfinite(table["lightest"])
        whole = select_rows(table, own & ~binned)
        line = by_rate.errorbar(
            whole["far"], whole["distance"], whole["distance_error"], fmt="o-", ms=3,
            label=name.replace("$", r"\$"),
        )  # fmt: skip
        bins = select_rows(table, own & binned & (table["far"] == far))
        low, high = np.maximum(bins["lightest"], 0.8), np.minimum(bins["heaviest"], 800)
        middle = np.sqrt(low * high)
        by_mass.errorbar(
            middle, bins["distance"], bins["distance_error"], [middle - low, high - middle],
            fmt="o", ms=3, color=line.lines[0].get_color(),
        )  # fmt: skip
    by_rate.set(xscale="log", xlabel="False alarms a year", ylabel="Sensitive distance (Mpc)")
    by_rate.set_ylim(bottom=0)
    by_mass.set(xscale="log", xlabel=f"Chirp mass (solar masses), at {far:g} a year")
    plain_ticks(by_mass.xaxis)
    legend_below(figure, by_rate)
    return as_svg(figure)
