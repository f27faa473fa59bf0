"""The table of candidates."""

import numpy as np

from gwdask.arrays import Columns, Floats, concatenate_rows, select_rows
from gwdask.config.section import DETECTORS
from gwdask.inspiral.templates import Templates
from gwdask.pipeline.inspiral.coincidence import Events, event_times
from gwdask.signals.merger_time import peak_times
from gwdask.significance.singles import by_significance, single_ranks, single_rates, unpartnered


def rank_events(events: Events, observing_seconds: float, zero_lag_seconds: float) -> Columns:
    """Coincidences and unpartnered singles with their rates, most significant first."""
    singles, pairs = events.singles, events.coincidences
    alone = unpartnered(event_times(singles), singles["rank"], event_times(pairs), _loudness(pairs))
    singles = select_rows(singles, alone)
    singles["rank"] = single_ranks(singles["rank"], singles.pop("peak_snr"))
    singles = select_rows(singles, np.argsort(-singles["rank"], kind="stable"))
    kinds = [
        (pairs, events.rates),
        (singles, single_rates(len(singles["rank"]), observing_seconds)),
    ]
    ranked = concatenate_rows(
        [
            {name: table[name] for name in singles}
            | {"time": table.get("time", np.zeros(len(rates.far), np.int64))}
            | {"far": rates.far, "far_is_limit": rates.is_limit, "far_exclusive": rates.exclusive}
            for table, rates in kinds
        ]
    )
    ranked["single_detector"] = np.arange(len(ranked["far"])) >= len(pairs["rank"])
    order = by_significance(
        ranked["far"],
        ranked["far_is_limit"],
        np.where(ranked["single_detector"], ranked["rank"], _loudness(ranked)),
        ranked["single_detector"],
        zero_lag_seconds,
    )
    return select_rows(ranked, order)


def candidate_table(
    ranked: Columns, detectors: list[str], bank: Templates, approximant: str, simulated: bool
) -> Columns:
    """The columns of `CANDIDATES` for what `rank_events` gave."""
    count, snrs = len(ranked["rank"]), ranked["snr"].astype(float)
    templates = bank.binaries[ranked["template"]]
    rows, of_event = np.unique(ranked["template"], return_inverse=True)
    names = [",".join(np.compress(found, detectors)) for found in np.isfinite(snrs)]
    return {
        **{
            name: ranked[name]
            for name in (
                "single_detector",
                "rank",
                "far",
                "far_is_limit",
                "far_exclusive",
                "template",
            )
        },
        **{f"snr_{name}": np.full(count, np.nan) for name in DETECTORS},
        **{f"snr_{name}": snr for name, snr in zip(detectors, snrs.T, strict=True)},
        **vars(templates),
        "search": np.full(count, "inspiral"),
        "gps": event_times(ranked) + peak_times(bank.binaries[rows], approximant)[of_event],
        "detectors": np.array(names, str),
        "snr": np.sqrt(np.nansum(snrs**2, axis=1)),
        "chirp_mass": templates.chirp_mass,
        "f_start": bank.f_start[ranked["template"]].astype(float),
        "veto": np.full(count, ""),
        "simulated": np.full(count, simulated),
    }


def _loudness(events: Columns) -> Floats:
    """The re-weighted SNRs in quadrature."""
    return np.asarray(np.sqrt(np.nansum(events["reweighted_snr"].astype(float) ** 2, axis=1)))
