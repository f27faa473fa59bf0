"""What one fold's trees learn from: the other fold's lags and injections, stored in partitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gwdask.arrays import Booleans, Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.burst.statistics import STATISTICS, as_if_quieter
from gwdask.burst.vetoes import Cut, tune_cuts
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.burst.background import FOLDS, apart_from
from gwdask.pipeline.burst.lags import LagRange
from gwdask.pipeline.burst.surroundings import Surroundings
from gwdask.pipeline.burst.tiles import detector_columns, loudest_detector
from gwdask.ranking.boosting import FEATURES, LEAST_ETA0, binned, feature_edges
from gwdask.ranking.boosting_fit import Recipe, packed_labels, sample_weights
from gwdask.significance.slides import microseconds

GROUPS = 5
"""The training time is dealt out among so many. The first stops the training."""
FEWEST_OF_A_CLASS = 100
_FEWEST_IN_GROUP = 5
_GROUP_SECONDS = 64
_PARTITIONS = 16
_MOST_NOISE = 1_000_000
# One glitch counts for at most so many events.
_GLITCH_WEIGHT = 5
_FEWEST_ALARMS = 5
_SHOWN_BINS = 30


@dataclass(frozen=True)
class Partitions:
    """A stored table: `rows` of bins, and their `injected`, `weight`, `group` and `key`."""

    folder: Location

    @property
    def paths(self) -> list[Location]:
        """None is empty."""
        return [self.folder / f"{number}.npz" for number in range(_PARTITIONS)]

    def save(self, table: Columns) -> None:
        """Share out the rows."""
        for number, path in enumerate(self.paths):
            save_table(path, select_rows(table, slice(number, None, _PARTITIONS)))

    def load(self) -> Columns:
        """All the rows."""
        return concatenate_rows(list(map(load_table, self.paths)))


def training_arrays(table: Columns, held_out: int = 0) -> tuple[Integers, Floats, Floats]:
    """The rows, labels and weights of any of `Partitions`, with one group `held_out`."""
    labels = packed_labels(table["injected"], table["group"] == held_out, table["key"])
    return table["rows"], labels, table["weight"]


@dataclass(frozen=True)
class Lessons:
    """All that a run offers for training."""

    bands: list[LagRange]
    years: float
    """Their live time."""
    masked: Floats
    """The GPS times of significant candidates, which must not be learned as noise."""
    signal_files: list[Location]
    signal_weights: Floats
    """For each injection, its share of its set's recovered volume; 0 if the set does not train."""
    surroundings: Surroundings
    recipe: Recipe
    cuts: tuple[Cut, ...]

    def prepare(self, fold: int, partitions: Partitions) -> dict[str, Any]:
        """Store the rows for the trees that score `fold`. Gives their census.

        If there are `enough`, that has the features' `edges` and `histograms`, and tuned `cuts`.
        """
        signals, (noise, share) = self._signals(fold), self._noise(fold)
        census: dict[str, Any] = {"noise": len(noise["key"]), "signals": len(signals["key"])}
        census["enough"] = all(
            len(own["key"]) >= FEWEST_OF_A_CLASS
            and np.bincount(own["group"], minlength=GROUPS).min() >= _FEWEST_IN_GROUP
            for own in (signals, noise)
        )
        if not census["enough"]:
            return census
        _, glitch, counts = np.unique(noise["glitch"], return_inverse=True, return_counts=True)
        both = concatenate_rows([noise, signals])
        injected = np.arange(len(both["key"])) >= len(glitch)
        shares = np.ones(len(injected))
        shares[~injected] = np.minimum(_GLITCH_WEIGHT / counts[glitch], 1)
        edges = feature_edges(signals, self.recipe.cap)
        partitions.save(
            {"rows": binned(both, edges), "injected": injected}
            | {"weight": sample_weights(both["eta0"], injected, shares, self.recipe)}
            | {name: both[name] for name in ("group", "key")}
        )
        alarms = max(round(self.years * share), _FEWEST_ALARMS)
        return census | {
            "edges": edges.tolist(),
            "histograms": {name: _histograms(both[name], injected) for name in FEATURES},
            "cuts": tune_cuts(self.cuts, signals, noise, alarms),
        }

    def _signals(self, fold: int) -> Columns:
        events = concatenate_rows(list(map(load_table, self.signal_files)))
        order = np.argsort(-events["eta0"], kind="stable")
        events = select_rows(events, order[np.unique(events["row"][order], return_index=True)[1]])
        events["weight"] = self.signal_weights[events["row"]]
        return self._rows(select_rows(events, events["weight"] > 0), fold)

    def _noise(self, fold: int) -> tuple[Columns, float]:
        """The rows in order of their keys, and about their share of both folds' events."""
        tables, count, held = [], 0, 0
        for band in self.bands:
            for events in band.tables() if band.fold != fold else ():
                events["weight"] = np.ones(len(events["gps"]))
                tables.append(self._rows(apart_from(events, self.masked), fold))
                count, held = count + len(events["gps"]), held + len(tables[-1]["key"])
                if held > 1.5 * _MOST_NOISE:
                    tables, held = [_first_by_key(tables)], _MOST_NOISE
        noise = _first_by_key(tables)
        return noise, len(noise["key"]) / max(2 * count, 1)

    def _rows(self, events: Columns, fold: int) -> Columns:
        """Of the events that lie a guard away from `fold` in every detector."""
        from pandas.util import hash_array

        events, times = as_if_quieter(events), detector_columns(events, "gps")
        clear = FOLDS.by_time(np.nan_to_num(times), 0, fold)[0] | np.isnan(times)
        usable = clear.all(axis=0) & (events["eta0"] > LEAST_ETA0)
        events = self.surroundings.of(select_rows(events, usable))
        detector, gps = loudest_detector(events)
        kept = dict.fromkeys([*STATISTICS, *FEATURES, "weight"])
        return {name: events[name].astype(np.float32) for name in kept} | {
            "group": (gps // _GROUP_SECONDS % GROUPS).astype(np.int8),
            "glitch": np.rint(gps).astype(np.int64) * len(times) + detector,
            "key": hash_array(microseconds(events["gps"]) ^ events["lag"].astype(np.int64) << 32),
        }


def _first_by_key(tables: list[Columns]) -> Columns:
    """A sample that does not depend on how the lags were cut into tiles."""
    whole = concatenate_rows(tables)
    return select_rows(whole, np.argsort(whole["key"], kind="stable")[:_MOST_NOISE])


def _histograms(values: Floats, injected: Booleans) -> dict[str, list[float]]:
    kinds = {"signals": values[injected], "noise": values[~injected]}
    limits = np.array([np.nanquantile(own, [0.01, 0.97]) for own in kinds.values()])
    edges = np.histogram_bin_edges(limits, _SHOWN_BINS)
    shares = {kind: np.histogram(own, edges)[0] / len(own) for kind, own in kinds.items()}
    return {name: own.tolist() for name, own in (shares | {"edges": edges}).items()}
