"""Scoring other programs' triggers with a saved forest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas

from gwdask.arrays import Columns, Floats, concatenate_rows, select_rows
from gwdask.clustering import loudest_within
from gwdask.errors import InputError
from gwdask.inspiral.templates import chirp_time
from gwdask.pipeline.inspiral.bank_files import read_bank
from gwdask.pipeline.inspiral.forest.foreign_triggers import read_omicron, read_pycbc_triggers
from gwdask.qtransform.triggers import merge_clusters
from gwdask.ranking.features import CLUSTER_WINDOW, FEATURES, paper_features
from gwdask.ranking.forest import feature_matrix
from gwdask.ranking.forest_model import load_model, require_fit
from gwdask.signals.waveforms import end_frequency
from gwdask.significance.slides import microseconds
from gwdask.strain.series import detector_of

# Seconds. Gaussian noise alone gives it several triggers a minute.
_LONGEST_SILENCE = 1800


def score_foreign(
    model: Path, triggers: Sequence[Path], bank: Path, omicron: Sequence[Path]
) -> pandas.DataFrame:
    """PyCBC's `triggers` clustered over the `bank`, with their features and scores, best first."""
    forests = load_model(model)
    known, templates = forests.record.conditions, read_bank(bank)
    settings, binaries = known.settings, templates.binaries
    f_start = np.maximum(np.floor(templates.f_lower), settings["inspiral.f_low"])
    tracks = {
        "chirp_mass": binaries.chirp_mass, "duration": chirp_time(binaries, f_start),
        "f_start": f_start, "f_end": end_frequency(binaries, settings["inspiral.approximant"]),
    }  # fmt: skip
    each = [
        read_pycbc_triggers(path, bank, len(templates), settings["the least SNR"])
        for path in triggers
    ]
    found = {
        name: _clustered(concatenate_rows([own[name] for own in each if name in own]))
        for name in sorted({name for own in each for name in own})
    }
    ours = {
        "chirp_masses": (binaries.chirp_mass.min(), binaries.chirp_mass.max()),
        "templates": len(templates),
        "origins": ["detector"],
        "segments": {
            name: [(own, own + 1) for own in np.unique(table["gps"].astype(int)).tolist()]
            for name, table in found.items()
        },
    }
    require_fit(model, known.model_copy(update=ours))

    tables = []
    for name, own in found.items():
        if not (paths := [path for path in omicron if detector_of(path) == name]):
            raise InputError(
                f"There are no Omicron triggers of {name}. A file's name must say whose it is."
            )
        tiles = concatenate_rows(list(map(read_omicron, paths)))
        _require_cover(name, own["gps"], tiles["gps"])
        clusters = merge_clusters(tiles, settings["qtransform.cluster_window"])
        clusters = select_rows(clusters, clusters["snr"] >= settings["qtransform.snr_threshold"])
        described = paper_features(own, select_rows(tracks, own["template"]), own, clusters)
        described = {feature: described[feature].astype(np.float32) for feature in FEATURES}
        score = forests.forests[name].score(feature_matrix(described, list(FEATURES)))
        tables.append({"detector": np.full(len(score), name)} | own | {"score": score} | described)
    table = pandas.DataFrame(concatenate_rows(tables))
    return table.sort_values(["score", "snr"], ascending=False, kind="stable", ignore_index=True)


def _require_cover(detector: str, triggers: Floats, tiles: Floats) -> None:
    """Where Omicron's are missing, every glitch would look clean."""
    edges = np.concatenate([[-np.inf], np.sort(tiles), [np.inf]])
    after = np.searchsorted(edges, triggers)
    apart = np.minimum(edges[after] - triggers, triggers - edges[after - 1])
    if np.any(apart > _LONGEST_SILENCE):
        raise InputError(
            f"Omicron's files have nothing of {detector} within {_LONGEST_SILENCE} s of the "
            f"trigger at GPS {triggers[apart.argmax()]:.0f}. Give those of all the time."
        )


def _clustered(triggers: Columns) -> Columns:
    triggers = select_rows(triggers, np.lexsort((triggers["template"], triggers["gps"])))
    window = int(microseconds(CLUSTER_WINDOW))
    return select_rows(
        triggers, loudest_within(microseconds(triggers["gps"]), triggers["snr"], window)
    )
