"""Synthetic triggers, stored as the filter stores them."""

from itertools import pairwise

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.arrays import concatenate_rows, select_rows
from gwdask.inspiral.coincidence import coincidence_windows
from gwdask.inspiral.terms import quadrature_terms
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.coincidence import Pairing
from gwdask.pipeline.inspiral.scores import Statistic, score_triggers, squared_reweighted_snr
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Stage
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.pipeline.storage.tables import SCORED_TRIGGERS, TRIGGERS
from gwdask.significance.slides import build_ring

EPOCH = 1_250_000_000


def segments(*spans):
    return segmentlist(segment(EPOCH + start, EPOCH + end) for start, end in spans)


def table(rows):
    """Columns from rows of detector, template, seconds after the epoch and re-weighted SNR."""
    if not rows:
        return TRIGGERS.empty() | SCORED_TRIGGERS.empty()
    detector, template, seconds, snr = map(np.array, zip(*rows, strict=True))
    snr = snr.astype(np.float32)
    return {
        "detector": detector,
        "gps": EPOCH + seconds.astype(float),
        "template": template,
        "snr": snr + template % 3,
        "phase": snr % 1,
        **{n: np.ones(len(snr)) for n in ("reduced_chisq", "sg_chisq", "psd_variation", "drift")},
        "role": np.ones(len(snr), np.int8),
        "score": snr**2,
        "reweighted_snr": snr,
        "sigma": 100 + snr,
    }


def noise(seed, live, templates, rate, signals=()):
    """About `rate` triggers a second in each template, and the rows `signals`."""
    rng, rows = np.random.default_rng(seed), []
    for detector, spans in live.items():
        for template in range(templates):
            for start, end in spans:
                count = rng.poisson(rate * (end - start))
                times = np.sort(rng.integers(0, (end - start) * 2048, count)) / 2048 + start - EPOCH
                times = times[np.diff(times, prepend=-np.inf) > 1]
                snrs = np.sqrt(20 + rng.exponential(4, len(times)))
                rows += [(detector, template, *both) for both in zip(times, snrs, strict=True)]
    return concatenate_rows([table(rows), table(list(signals))])


def store(columns, folder, cuts, slices=1, kind=SCORED_TRIGGERS):
    """A file for each span between `cuts`, in seconds after the epoch, and slice of the bank."""
    files = []
    for start, end in pairwise(EPOCH + cut for cut in cuts):
        for index in range(slices):
            own = (columns["gps"] >= start) & (columns["gps"] < end)
            own &= columns["template"] % slices == index
            path = folder / f"{start}-{index}.parquet"
            with kind.writer(path, simulated=True) as add:
                if own.any():
                    add(select_rows(columns, own))
            files.append(TriggerFile(path, start, end, int(own.sum())))
    return Triggers(Stage("inspiral", folder, "synthetic"), files, kind)


def classical_search(triggers, live, folder, slack, seconds=1e9, step=0.1, templates=1000):
    ring = build_ring(list(live.values()), step)
    slides = ring.slides_for(seconds) if ring else np.empty(0)
    terms = quadrature_terms(coincidence_windows(list(live), np.full(templates, slack)))
    return Pairing(triggers, list(live), ring, slides, terms, 8.0, folder / "events")


def classically_scored(client, triggers, detectors, folder):
    statistic = Statistic("reweighted", "", squared_reweighted_snr, None)
    analysis = Analysis(triggers, QTriggers(triggers.stage, {}))
    return score_triggers(client, statistic, analysis, None, detectors, "ranking", folder, True)
