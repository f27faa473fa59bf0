"""What a run saw at one time, and why that is or is not an event."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gwdask.errors import InputError
from gwdask.io.text_tables import is_number
from gwdask.pipeline.storage.run_folder import Run
from gwdask.report.text import aligned, far_text

if TYPE_CHECKING:
    import pandas

_MOST_SHOWN = 5
# Seconds. Gates and glitches further off than a signal still matter.
_NEARBY = 4.0
# A trigger whose SNR the chi-squared lowers by so much is no signal of that template.
_POOR_FIT = 0.7
_OF_TRIGGERS = {
    "Template": "template", "SNR": "snr", "Reduced χ²": "reduced_chisq",
    "Re-weighted": "reweighted_snr", "Score": "score",
}  # fmt: skip


@dataclass(frozen=True)
class Explanation:
    """`str` of it is for a person. The tables hold all that lies near the time."""

    gps: float
    verdict: list[str]
    data: dict[str, str]
    """By detector, `live` or why it is not."""
    events: pandas.DataFrame
    candidates: pandas.DataFrame
    triggers: pandas.DataFrame
    q_triggers: pandas.DataFrame
    gates: pandas.DataFrame

    def tables(self) -> dict[str, list[tuple[str, ...]]]:
        """By title, the headings and the loudest rows of those that have any."""
        chosen = {
            "Gates": (self.gates, {"SNR": "snr"}),
            "Loudest triggers": (self.triggers, _OF_TRIGGERS),
            "Q-transform": (self.q_triggers, {"SNR": "snr", "Hz": "frequency", "Q": "q"}),
        }
        return {
            title: [("Detector", "Seconds", *columns), *self._rows(table, list(columns.values()))]
            for title, (table, columns) in chosen.items()
            if len(table)
        }

    def own_triggers(self, template: int) -> list[tuple[str, ...]]:
        """The headings, and the triggers of one row of the bank."""
        own = self.triggers[self.triggers["template"] == template]
        return [
            ("Detector", "Seconds", *_OF_TRIGGERS),
            *self._rows(own, list(_OF_TRIGGERS.values())),
        ]

    def _rows(self, table: pandas.DataFrame, columns: list[str]) -> Iterator[tuple[str, ...]]:
        loudest = table.sort_values(["detector", "snr"], ascending=[True, False])
        for row in loudest.groupby("detector").head(_MOST_SHOWN).to_dict("records"):
            cells = (_cell(row[name]) for name in columns)
            yield row["detector"], f"{row['gps'] - self.gps:+z.3f}", *cells

    def __str__(self) -> str:
        states = "; ".join(f"{name} {state}" for name, state in self.data.items())
        lines = [f"GPS {self.gps:.3f}: {states}.", *self.verdict]
        for title, table in self.tables().items():
            lines += ["", f"{title}:", *aligned(table)]
        return "\n".join(lines)


def _cell(value: Any) -> str:
    return str(value) if isinstance(value, int) else f"{value:.1f}".replace("nan", "")


def explain(run: Run, moment: float | str, window: float) -> Explanation:
    """Within `window` seconds of a GPS time, or of an event by its name, in a finished run."""
    if isinstance(moment, str) and not is_number(moment):
        if not len(named := events_named(run.events, moment)):
            raise InputError(f"{moment} is neither a GPS time nor the name of an event of the run.")
        moment = named["gps"].iloc[0]
    gps = float(moment)
    if not 0 <= gps < 1e10:
        raise InputError(f"{gps} is not a GPS time.")
    if not 0 < window <= 100:
        raise InputError(f"The window must be from 0 to 100 s, not {window:g}.")
    return explain_with(run, run.summary, run.events, gps, window)


def events_named(events: pandas.DataFrame, name: str) -> pandas.DataFrame:
    """The rows whose name starts so, or that are known as that."""
    name = name.upper()
    return events[events["name"].str.startswith(name) | (events["known_as"] == name)]


def explain_with(
    run: Run, summary: dict[str, Any], events: pandas.DataFrame, gps: float, window: float
) -> Explanation:
    """The same, of a run that has all but its summary and its report."""
    import pandas

    def near(table: pandas.DataFrame) -> pandas.DataFrame:
        return table[(table["gps"] - gps).abs() <= window]

    wide = gps - window - _NEARBY, gps + window + _NEARBY
    triggers = clusters = pandas.DataFrame()
    if summary["inspiral"]:
        triggers = run.read("inspiral/triggers", gps - window, gps + window)
        scores = run.read("inspiral/scored", gps - window, gps + window)
        keys = ["detector", "gps", "template"]
        triggers = triggers.merge(scores[[*keys, "score"]], "left", keys)
        clusters = run.read("qtransform/triggers", *wide)
    gates = run.read("gates.parquet").query("end > @wide[0] and start < @wide[1]")
    data = dict.fromkeys(summary["analysed_seconds"], "has no data")
    for row in run.read("dropped.parquet").query("start <= @gps < end").itertuples():
        data[row.detector] = f"is not live ({row.reason})"
    live = run.read("segments.parquet").query("start <= @gps < end")
    data |= dict.fromkeys(
        live["detector"][live["search"] == next(iter(summary["ranking"]))], "is live"
    )
    found = near(events), near(run.read("candidates.parquet"))
    verdict = list(_verdict(summary, data, *found, triggers))
    return Explanation(gps, verdict, data, *found, triggers, clusters, gates)


def _verdict(
    summary: dict[str, Any], data: dict[str, str], events: pandas.DataFrame,
    candidates: pandas.DataFrame, triggers: pandas.DataFrame,
) -> Iterator[str]:  # fmt: skip
    for own in events.itertuples():
        yield (
            f"{own.known_as or own.name} is event {own.Index + 1} of the list, with false alarms "
            f"of {far_text(own.far, own.far_is_limit)} and a p_astro of {own.p_astro:.2f}."
        )
    for own in candidates.itertuples():
        alone = " alone, which bounds its rate by the observing time" * own.single_detector
        fails = f" It fails the veto on {own.veto}." * bool(own.veto)
        yield (
            f"The {own.search} search has a candidate in {own.detectors}{alone}: "
            f"SNR {own.snr:.1f}, rank {own.rank:.1f}, {far_text(own.far, own.far_is_limit)}.{fails}"
        )
    if len(candidates) and not len(events):
        yield "Noise gives so many as loud that it is not in the list of events."
    live = [name for name, state in data.items() if state == "is live"]
    if not live:
        yield "Nothing can be found then."
    elif summary["inspiral"] and "inspiral" not in set(candidates["search"]):
        yield _why_no_coincidence(summary["config"]["inspiral"], live, triggers)
    if live and summary["burst"] and not candidates["search"].str.startswith("burst").any():
        yield "The burst search " + (
            "has no event above its threshold." if live[1:] else "needs two detectors."
        )


def _why_no_coincidence(
    settings: dict[str, Any], live: list[str], triggers: pandas.DataFrame
) -> str:
    if not len(triggers):
        return f"No template reaches the threshold, an SNR of {settings['snr_threshold']:g}."
    best = triggers.groupby("detector")[["snr", "reweighted_snr"]].max()
    poor = best.index[best["reweighted_snr"] < _POOR_FIT * best["snr"]]
    fit = f" In {' and '.join(poor)} the χ² test says that no template fits." * bool(len(poor))
    if len(best) > 1:
        return (
            "No template has triggers within the light's travel time of each other, or else a "
            f"louder event within a second has taken their place.{fit}"
        )
    others = "no other detector has a partner for them" if live[1:] else "it is the only one live"
    return (
        f"Only {best.index[0]} has triggers, and {others}. Alone, one needs a re-weighted SNR of "
        f"{settings['single_threshold']:g}; the best has {best['reweighted_snr'].max():.1f}.{fit}"
    )
