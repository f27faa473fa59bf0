"""Results in words and rounded numbers, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gwdask.arrays import Columns, plain
from gwdask.significance.slides import YEAR

MOST_EVENTS = 10
_UNITS = (("year", YEAR), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
HEADINGS = ("GPS time", "Detectors", "SNR", "Rank", "Chirp mass", "False alarms")
STATISTICS = {
    "forest": "Forest",
    "averaged": "Forest, mean score of the repeats",
    "reweighted_snr": "Re-weighted SNR",
    "snr": "SNR",
    "with_chisq": "Forest with χ²",
    "with_reweighted_snr": "Forest with re-weighted SNR",
    "snr_and_chisq": "Forest of SNR and χ² alone",
    "random_folds": "Forest with random folds",
    "shuffled_labels": "Forest with shuffled labels",
}
RANKINGS = {"learned": "XGBoost", "vetoes": "Standard vetoes", "retuned": "Re-tuned vetoes"}
INSPIRAL_RANKINGS = {
    "learned": "the learned likelihood ratio",
    "production": "the production statistic",
    "reweighted": "re-weighted SNR",
    "own": "your own statistic",
}
_MOVING_FEATURES = 3


def duration(seconds: float) -> str:
    """A length of time in the largest unit of which there are two, to three figures."""
    name, unit = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), _UNITS[-1])
    return f"{float(f'{seconds / unit:.3g}'):,.10g} {name}s"


def backgrounds(summary: Mapping[str, Any]) -> dict[str, str]:
    """By search, how much background it has."""
    return {name: duration(years * YEAR) for name, years in summary["background_years"].items()}


def candidate_rows(candidates: Mapping[str, Any], count: int) -> list[tuple[str, ...]]:
    """The first `count` candidates, under `HEADINGS`."""
    column = {name: np.asarray(candidates[name])[:count] for name in candidates}
    vetoed = (column["rank"] < 0) & np.char.startswith(column["search"].astype(str), "burst")
    return [
        (
            f"{column['gps'][row]:.3f}",
            column["detectors"][row] + " (single)" * bool(column["single_detector"][row]),
            f"{column['snr'][row]:.1f}",
            "vetoed" if vetoed[row] else f"{column['rank'][row]:.1f}",
            _mass_text(column["chirp_mass"][row]),
            far_text(column["far"][row], column["far_is_limit"][row]),
        )
        for row in range(len(column["gps"]))
    ]


def event_table(events: Mapping[str, Any], count: int) -> list[Sequence[str]]:
    """Headings, and the first `count` rows of `EVENTS`."""
    column = {name: np.asarray(events[name])[:count] for name in events}
    rows = [
        (
            column["known_as"][row] or column["name"][row],
            f"{column['gps'][row]:.3f}",
            column["searches"][row],
            column["detectors"][row] + " (single)" * bool(column["single_detector"][row]),
            f"{column['snr'][row]:.1f}",
            _mass_text(column["chirp_mass"][row]),
            far_text(column["far"][row], column["far_is_limit"][row]),
            f"{column['p_astro'][row]:.2f}",
            column["flags"][row].replace(",", ", "),
        )
        for row in range(len(column["gps"]))
    ]
    gps, detectors, snr, _, mass, far = HEADINGS
    return [("Event", gps, "Searches", detectors, snr, mass, far, "p_astro", "Flags"), *rows]


def _mass_text(chirp_mass: float) -> str:
    """A burst whose frequency falls has a negative one, which is not shown."""
    return f"{chirp_mass:.2f}" if chirp_mass > 0 else ""


def far_text(far: float, is_limit: bool) -> str:
    """A rate per year, as the time from one false alarm to the next."""
    return "< " * bool(is_limit) + f"1 in {duration(YEAR / far)}"


def _both_rates(burst: Mapping[str, Any]) -> list[str]:
    """Under the standard vetoes and under XGBoost."""

    def rate(name: str) -> str:
        if (rank := burst[f"rank_{name}"]) is None or rank < 0:
            return "not run" if rank is None else "vetoed"
        return far_text(burst[f"far_{name}"], burst[f"far_is_limit_{name}"])

    return [rate("vetoes"), rate("learned")]


def comparison_table(bursts: Mapping[str, Any], count: int) -> list[Sequence[str]]:
    """Headings, and the first rows of `BURST_CANDIDATES` with the features that moved them most."""
    rows: list[Sequence[str]] = [
        ("GPS time", "SNR", RANKINGS["vetoes"], RANKINGS["learned"], "Largest shifts of log odds")
    ]
    for row in range(min(len(bursts["gps"]), count)):
        own = {name: values[row] for name, values in bursts.items()}
        rows.append(
            (f"{own['gps']:.3f}", f"{own['eta0']:.1f}", *_both_rates(own), largest_shifts(own))
        )
    return rows


def largest_shifts(burst: Mapping[str, Any]) -> str:
    """The features that moved the log odds of a row of `BURST_CANDIDATES` most, and by how much."""
    names = sorted(
        (own for own in burst if own.startswith("shift_")), key=lambda own: -abs(burst[own])
    )
    return ", ".join(
        f"{n.removeprefix('shift_')} {burst[n]:+.1f}" for n in names[:_MOVING_FEATURES]
    )


def is_blind(summary: Mapping[str, Any]) -> bool:
    """Whether its run has not looked for events."""
    return summary["candidates"] is None


def finding(events: Columns, summary: Mapping[str, Any]) -> str:
    """What was found and how sure that is, in a few sentences."""
    data = duration(max(summary["analysed_seconds"].values()))
    if is_blind(summary):
        return (
            f"This run is blind: it has measured the background of {data} of data, and has not "
            "looked for events."
        )
    if not len(events["gps"]):
        return f"Nothing was found in {data} of data."
    count, name = int(np.sum(events["p_astro"] >= 0.5)), events["known_as"][0] or events["name"][0]
    likely = f"{count:,} events are" if count > 1 else "One event is" if count else "No event is"
    bound = "less than " * bool(events["far_is_limit"][0])
    return (
        f"{likely} more likely a signal than noise, in {data} of data. Noise alone would match "
        f"the first, {name}, {bound}once in {duration(YEAR / events['far'][0])}."
    )


def known_table(known: Mapping[str, Any]) -> list[Sequence[str]]:
    """Headings and a row for each of `burst.known_events`; or nothing if there are none."""
    rows: list[Sequence[str]] = []
    for name, event in known.items():
        if burst := event["burst"]:
            rows.append((name, f"{burst['eta0']:.1f}", *_both_rates(burst)))
        else:
            rows.append((name, "", *["not found" if event["analysed"] else "no data"] * 2))
    return rows and [("Event", "SNR", RANKINGS["vetoes"], RANKINGS["learned"]), *rows]


def gain_text(gain: Mapping[str, Any]) -> str:
    """How many times the baseline's detections a statistic has, with the error."""
    if gain["gain"] is None:
        return "no ratio"
    error = "" if gain["gain_error"] is None else f" ± {gain['gain_error']:.2f}"
    return f"{gain['gain']:.2f}{error}"


def describe_forest(summary: Mapping[str, Any]) -> list[str]:
    """A line for each detector whose forest was tried on injections."""
    gains = {name: own["gains"]["forest"] for name, own in summary["forest"].items()}
    return [
        f"{name} forest: {gain_text(gain)} times the signals that the re-weighted SNR finds, at a "
        f"false-positive rate of {gain['alpha']:.2g}."
        for name, gain in gains.items()
        if gain["gain"] is not None
    ]


def describe_boosting(summary: Mapping[str, Any]) -> list[str]:
    """A line for each set of injections on which the burst search's rankings were compared."""
    study = summary["boosting"]
    return [
        f"Bursts, {name}: XGBoost finds {gain_text(own['vetoes'])} times the signals that the "
        f"vetoes find, at one false alarm in {duration(YEAR / study['far'])}."
        for name, own in (study["gains"] if study else {}).items()
        if own["vetoes"]["gain"] is not None
    ]


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table for a terminal."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in table]


def describe_comparison(rows: Sequence[Mapping[str, Any]]) -> str:
    """What `gwdask.compare` gives, as a table of plain text."""
    table = [("Set", "Search", "False alarms", "Found", "Ratio", "Volume (Mpc³)", "Ratio")]
    for row in rows:
        found, volume = (
            gain_text({"gain": plain(row[f"{n}_ratio"]), "gain_error": plain(row[f"{n}_error"])})
            for n in ("found", "volume")
        )
        table.append((
            row["set"], row["search"], far_text(row["far"], False),
            f"{row['found_first']:,.0f} : {row['found_second']:,.0f}", found,
            f"{row['volume_first']:.3g} : {row['volume_second']:.3g}", volume,
        ))  # fmt: skip
    return "\n".join(aligned(table))


def describe_results(events: Mapping[str, Any] | None, summary: Mapping[str, Any]) -> str:
    """The most significant events, as a table of plain text. A blind run has None."""
    origin = "SIMULATED data" if summary["simulated"] else "data"
    times = ", ".join(f"{name} {s:,.0f} s" for name, s in summary["analysed_seconds"].items())
    background = ", ".join(f"{time} ({name})" for name, time in backgrounds(summary).items())
    heading = f"Analysed {origin}: {times}. Background: {background}."
    heading += f" Ranking: {', '.join(f'{own} ({n})' for n, own in summary['ranking'].items())}."
    heading = "\n".join([heading, *describe_forest(summary), *describe_boosting(summary)])
    if events is None:
        return f"{heading}\nThe run is blind: `gwdask unblind` searches it for events."
    known = aligned(known_table((summary["burst"] or {}).get("known_events", {})))
    table = event_table(events, MOST_EVENTS)
    if not table[1:]:
        return "\n".join([heading, "No events.", *known])
    title = f"The first {len(table) - 1} of {len(events['gps']):,} events:"
    return "\n".join([heading, title, *aligned(table), *known])
