"""The data that a run would have, as far as that is known without reading any strain."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.conditioning.stretch import shortest_seconds
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.io.paths import Location
from gwdask.pipeline.data.condition import analysable_segments, unflagged_live_time
from gwdask.strain.discovery import take_inventory
from gwdask.strain.layout import Span
from gwdask.strain.open_data import Order
from gwdask.strain.segments import Categories


class Data(NamedTuple):
    """By detector."""

    live: dict[str, segmentlist]
    copied: dict[str, segmentlist]
    """What has to be written to a store first."""
    sample_rates: dict[str, int]
    sample_bytes: dict[str, int]


def survey_data(config: Config, strain: Sequence[Location] | Order, categories: Categories) -> Data:
    """Of `strain`, or else of the simulation."""
    simulation, settings = config.simulation, config.conditioning
    if isinstance(strain, Order):
        spans = strain.spans()
        rates, sizes = dict.fromkeys(spans, 4096), dict.fromkeys(spans, 8)
    elif strain:
        inventory = take_inventory(strain, config.channels)
        if len(inventory.stores) == 1 and not inventory.files:
            return Data(analysable_segments(inventory.stores[0], settings, categories), {}, {}, {})
        indexes = inventory.by_detector()
        spans = {name: [own.span for own in index.sources] for name, index in indexes.items()}
        rates = {name: index.sample_rate for name, index in indexes.items()}
        sizes = {name: np.dtype(own.sources[0].dtype).itemsize for name, own in indexes.items()}
    else:
        whole = simulation.gps_start, simulation.gps_start + simulation.duration
        spans = {name: [whole] for name in sorted(simulation.detectors)}
        if simulation.recolour:
            indexes = take_inventory([simulation.recolour]).by_detector()
            spans = {name: [own.span for own in indexes[name].sources] for name in spans}
        rates, sizes = dict.fromkeys(spans, simulation.sample_rate), dict.fromkeys(spans, 4)
    copied = {name: _joined(own) for name, own in spans.items()}
    live = {
        name: left
        for name, own in copied.items()
        if (left := unflagged_live_time(name, own, settings))
    }
    if not live:
        raise InputError(f"No strain can be analysed: none lasts {shortest_seconds(settings)} s.")
    return Data(live, copied, rates, sizes)


def _joined(spans: Iterable[Span]) -> segmentlist:
    return segmentlist(starmap(segment, spans)).coalesce()
