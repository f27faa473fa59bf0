"""Gathering the report's figures of the forest."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gwdask.config.inspiral import InspiralSettings
from gwdask.config.run import Config
from gwdask.inspiral.templates import Templates, chirp_time
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.forest.stage import ForestResult
from gwdask.report import forest_plots as plots
from gwdask.report.plots import importance_plot
from gwdask.signals.waveforms import end_frequency

# Seconds on each side of a trigger.
_SHOWN = 8.0
_COMPARISONS = {
    "detections": ("forest", "averaged", "snr"),
    "added": ("with_chisq", "with_reweighted_snr", "forest"),
    "reduced": ("snr_and_chisq",),
    "checks": ("random_folds", "shuffled_labels", "forest"),
}


def forest_figures(
    forest: ForestResult, analysis_of: Callable[[int], Analysis], templates: Templates,
    config: Config,
) -> dict[str, bytes]:  # fmt: skip
    """By name. `analysis_of` gives the strain of a row of the injections, or for -1 the clean."""
    verdicts, scans = forest.verdicts, forest.scans
    if not verdicts:
        return {}
    first = next(iter(verdicts.values()))
    curves = {name: verdict.curves for name, verdict in verdicts.items()}
    figures = {
        name: plots.detections_plot(curves, (*statistics, "reweighted_snr"))
        for name, statistics in _COMPARISONS.items()
        if statistics[0] in first.gains
    }
    figures["chisq"] = plots.chisq_plot(
        {name: verdict.found for name, verdict in verdicts.items()},
        {name: verdict.noise for name, verdict in verdicts.items()},
    )
    if scans:
        figures["scan"] = plots.scan_plot(scans, curves)
    if first.importances:
        importances = {name: verdict.importances for name, verdict in verdicts.items()}
        figures["importances"] = importance_plot(importances, "Gini impurity")
    masses = templates.binaries.chirp_mass
    for kind, example in first.examples.items():
        # Without candidates to leave out, the loudest "glitch" may be a signal.
        if config.blind and example["injection"] < 0:
            continue
        analysis = analysis_of(example["injection"])
        around = _surroundings(analysis, first.detector, kind, example, templates, config.inspiral)
        figures[kind] = plots.surroundings_plot(around, (float(masses.min()), float(masses.max())))
    return figures


def _surroundings(
    analysis: Analysis,
    detector: str,
    kind: str,
    example: Mapping[str, Any],
    templates: Templates,
    settings: InspiralSettings,
) -> plots.Surroundings:
    gps, binary = example["gps"], templates.binaries[np.array([example["template"]])]
    triggers = analysis.clustered(detector, (gps, gps))
    triggers["chirp_mass"] = templates.binaries.chirp_mass[triggers["template"]]
    clusters = analysis.clusters.read(detector, gps - _SHOWN, gps + _SHOWN)
    top = end_frequency(binary, settings.approximant)[0]
    frequencies = np.geomspace(settings.f_low, top)
    title = (
        f"A {kind} in {detector} at GPS {gps:.2f}: SNR {example['snr']:.1f}, re-weighted "
        f"{example['reweighted_snr']:.1f}, score {example['score']:.2f}"
    )
    return plots.Surroundings(
        title,
        triggers | {"gps": triggers["gps"] - gps},
        clusters | {name: clusters[name] - gps for name in ("gps", "start", "end")},
        (-chirp_time(binary, frequencies), frequencies),
        _SHOWN,
    )
