"""How the burst search's rankings compare: their background, and the injections they find."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Booleans, Columns, Floats, concatenate_rows, plain, select_rows
from gwdask.io.files import load_table
from gwdask.io.paths import Location
from gwdask.pipeline.burst.background import FOLDS, Lags, Rated, apart_from
from gwdask.pipeline.burst.injections import Injected
from gwdask.pipeline.burst.lags import LagRange
from gwdask.pipeline.burst.maps import STAGE
from gwdask.pipeline.burst.rankings import Learned, Ranking
from gwdask.pipeline.burst.tiles import loudest_detector
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.pipeline.storage.tables import BURST_EFFICIENCY
from gwdask.ranking.efficiency import NoiseCurve, at_or_above
from gwdask.ranking.resampling import MOST_BLOCKS, block_draws, ratio, spread
from gwdask.significance.slides import SECOND, YEAR

# Ranks at which the background is counted, 0.25 % apart. A vetoed event is below them all.
_LEVELS = np.geomspace(0.2, 200, 2765)
_FARS = np.geomspace(1e-5, 1e3, 41)
# Rankings are compared at one false alarm a year, or where the background has so many.
_SUPPORTING_EVENTS = 5
_FEWEST_BLOCKS = 8
_MASS_BINS = 5
_SHOWN_LEVELS = slice(None, None, 4)


@dataclass(frozen=True)
class Study:
    """The tables `BURST_BACKGROUND` and `BURST_EFFICIENCY`."""

    background: Columns
    efficiency: Columns
    far: float
    """The false-alarm rate at which the rankings are compared, per year."""
    stage: Stage

    @property
    def gains(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By set and ranking, the efficiency table's row at `far`."""
        table = self.efficiency
        gains: dict[str, dict[str, dict[str, Any]]] = {}
        for row in np.flatnonzero((table["far"] == self.far) & np.isnan(table["lightest"])):
            shown = ("efficiency", "error", "gain", "gain_error")
            gains.setdefault(str(table["set"][row]), {})[str(table["ranking"][row])] = {
                "recovered": int(table["recovered"][row])
            } | {name: plain(table[name][row]) for name in shown}
        return gains


def compare_rankings(
    client: Client, lags: Lags, rankings: Sequence[Ranking], candidates: Mapping[str, Rated],
    injected: Injected | None, folder: Location,
) -> Study:  # fmt: skip
    """The first of the `rankings` is the learned one."""
    count = int(np.clip(lags.coincident_seconds / FOLDS.block, _FEWEST_BLOCKS, MOST_BLOCKS))
    pieces = np.concatenate([ring.pieces for ring in lags.rings]) / SECOND
    pieces = pieces[np.argsort(pieces[:, 0])]
    lived = np.repeat(np.append(0, np.cumsum(np.diff(pieces))), 2)[1:-1]
    edges = np.interp(np.arange(1, count) / count * lived[-1], lived, pieces.ravel())

    removed = {name: rated.removed["gps"] for name, rated in candidates.items()}
    key = content_key([(lags.key(own), removed[own.name].tolist()) for own in rankings])
    stage = Stage(STAGE, folder, key)
    curves = {
        own.name: _noise_curve(client, stage, lags, own, removed[own.name], edges)
        for own in rankings
    }
    background = [
        {"rank": _LEVELS, "far": curve.rates(np.ones((1, count), int))[0], "years": curve.years}
        | {"events": curve.counts.sum(axis=0), "ranking": np.full(len(_LEVELS), name)}
        for name, curve in curves.items()
    ]
    years = float(min(curve.years[-1] for curve in curves.values()))
    far = max(1.0, _SUPPORTING_EVENTS / years)
    rows = [BURST_EFFICIENCY.empty()]
    if injected:
        fars = np.union1d(_FARS[years * _FARS >= 1], far)
        rows += _efficiencies(injected, curves, edges, fars, far)
    shown = [select_rows(own, _SHOWN_LEVELS) for own in background]
    return Study(concatenate_rows(shown), concatenate_rows(rows), far, stage)


def _noise_curve(
    client: Client, stage: Stage, lags: Lags, ranking: Ranking, removed: Floats, edges: Floats
) -> NoiseCurve:
    counts, years = np.zeros((len(edges) + 1, len(_LEVELS))), np.zeros(len(_LEVELS))
    for tier, seconds, floor in lags.under(ranking):
        parts = {
            f"{ranking.name}-{band.name}": partial(_count, band, ranking, floor, removed, edges)
            for band in tier.bands
        }
        replace(stage, name="burst study").store_tables(client, parts)
        valid = floor <= _LEVELS
        for name in parts:
            counts += valid * load_table(stage.table_path(name))["counts"]
        years += valid * seconds / YEAR
    return NoiseCurve(_LEVELS, counts, years)


def _count(
    band: LagRange, ranking: Ranking, floor: float, removed: Floats, edges: Floats
) -> Columns:
    events = apart_from(band.events(ranking, max(floor, 0)), removed)
    blocks = np.searchsorted(edges, loudest_detector(events)[1])
    counts = at_or_above(_LEVELS, events["rank"], blocks, len(edges) + 1)
    return {"counts": counts.astype(np.int32)}


def _efficiencies(
    injected: Injected,
    curves: Mapping[str, NoiseCurve],
    edges: Floats,
    all_fars: Floats,
    far: float,
) -> Iterator[Columns]:
    ranks = {name: injected.events[f"rank_{name}"] for name in curves}
    ranks = {name: own[injected.best(own)] for name, own in ranks.items()}
    table = select_rows(injected.table, np.unique(injected.events["row"]))
    blocks, draws = np.searchsorted(edges, table["gps"]), block_draws(len(edges) + 1)
    for name, rows, limits in _subsets(table):
        fars = all_fars if np.isnan(limits[0]) else np.array([far])
        found = {
            ranking: curve.efficiencies(
                ranks[ranking][rows], blocks[rows], table["weight"][rows], draws, fars
            )
            for ranking, curve in curves.items()
        }
        for ranking, own in found.items():
            gain = ratio(found[Learned.name], own)
            alike = {"set": name, "ranking": ranking, "recovered": rows.sum()}
            alike |= {"lightest": limits[0], "heaviest": limits[1]}
            yield {column: np.full(len(fars), value) for column, value in alike.items()} | {
                "far": fars,
                "efficiency": own[0],
                "error": spread(own[1:]),
                "gain": gain[0],
                "gain_error": spread(gain[1:]),
            }


def _subsets(table: Columns) -> Iterator[tuple[str, Booleans, tuple[float, float]]]:
    """Each set whole, and in bins of the total mass in the source's frame."""
    masses = (table["mass1"] + table["mass2"]) / (1 + table["redshift"])
    for name in dict.fromkeys(table["set"].tolist()):
        own = table["set"] == name
        yield name, own, (np.nan, np.nan)
        if np.isfinite(masses[own]).all():
            edges = np.quantile(masses[own], np.linspace(0, 1, _MASS_BINS + 1))
            bins = np.searchsorted(edges[1:-1], masses)
            for number in np.unique(bins[own]):
                yield name, own & (bins == number), (edges[number], edges[number + 1])
