"""What can be seen to be wrong with a run before a cluster starts."""

from collections.abc import Sequence
from pathlib import Path

from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.io.paths import Location
from gwdask.pipeline.blinding import check_blinding
from gwdask.pipeline.data.condition import check_lists
from gwdask.pipeline.data.ingest import check_sources
from gwdask.pipeline.data.simulate import check_simulation
from gwdask.pipeline.injections.plan import check_injections
from gwdask.pipeline.searches import chosen_searches
from gwdask.pipeline.storage.run_folder import Run, check_folder, check_simulating


def check_run(config: Config, strain: Sequence[Location], run: Run) -> None:
    """Raise `InputError` for a fault in the folder, the settings or the strain."""
    check_folder(run)
    check_blinding(run, config)
    check_settings(config)
    check_strain(config, strain)
    if not strain:
        check_simulating(run)


def check_settings(config: Config) -> None:
    """The part of `check_run` that is about neither the strain nor the output."""
    for search in chosen_searches(config):
        search.check()
    check_lists(config.conditioning)
    check_injections(config)


def check_strain(config: Config, strain: Sequence[Location]) -> None:
    """The part of `check_run` that is about the strain, or else the simulation."""
    if strain:
        check_sources(strain, config.channels)
    else:
        _check_span(config)
        check_simulation(config.simulation)


def _check_span(config: Config) -> None:
    span, simulation = config.conditioning.span, config.simulation
    start, end = simulation.gps_start, simulation.gps_start + simulation.duration
    if span and not simulation.recolour and (span[1] <= start or span[0] >= end):
        raise InputError(
            f"These settings are for GPS {span[0]}-{span[1]}. Give the strain of then."
        )


def files_for_workers(config: Config) -> list[Path]:
    """The user's files that tasks read, other than strain."""
    populations = (own for own in config.injections if not isinstance(own, Path))
    files = [path for search in chosen_searches(config) for path in search.files_for_workers()]
    return files + [path for own in populations for path in own.waveforms]
