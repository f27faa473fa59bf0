"""The conditioning stage: which time is whitened, in which chunks, and what is left live."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise
from operator import itemgetter
from statistics import median_low
from typing import Any

from distributed import Client
from igwn_segments import segment, segmentlist

from gwdask.conditioning.gating import Gate
from gwdask.conditioning.stretch import condition_stretch, corrupt_seconds, shortest_seconds
from gwdask.config.conditioning import ConditioningSettings
from gwdask.config.section import DETECTORS
from gwdask.errors import InputError, UnsuitedDataError
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import FORMAT_VERSION, DetectorRecord, WhitenedStrain
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.strain.lists import list_of, read_gates, read_segments
from gwdask.strain.segments import Categories, excluded_segments, science_segments, veto_segments
from gwdask.strain.store import StrainStore

_VERSION = 3
# In reaches of the filter: one is corrupt, and the rest let a glitch beside a chunk be painted.
_OVERLAP = 4
_LOWEST_F_LOW = 4.0
# Seconds. Gates that peak so close together in two detectors hold a signal.
_SIMULTANEOUS = 0.05


class _Plan:
    """The use of one detector's time, as far as it is known before any strain is read."""

    def __init__(
        self, detector: str, settings: ConditioningSettings, science: segmentlist,
        flagged: segmentlist, excluded: Mapping[str, segmentlist],
    ) -> None:  # fmt: skip
        outside = science - segmentlist([segment(settings.span)] if settings.span else science)
        science -= outside
        unlisted = segmentlist()
        if path := list_of(settings.segments, detector):
            whole = (
                segment(math.ceil(start), math.floor(end))
                for start, end in read_segments(path)
                if math.ceil(start) < math.floor(end)
            )
            unlisted = science - segmentlist(whole)
            science -= unlisted
        vetoed = (
            read_segments(path) if (path := list_of(settings.vetoes, detector)) else segmentlist()
        )
        self.gates = (
            read_gates(path) if (path := list_of(settings.gates, detector)) else segmentlist()
        )
        edge, shortest = corrupt_seconds(settings), shortest_seconds(settings)
        long_enough = segmentlist(span for span in science if abs(span) >= shortest)
        whitened = segmentlist(span.contract(edge) for span in long_enough)
        self.live = whitened - flagged - vetoed

        self.lost: dict[str, segmentlist] = {}
        """The time that is not live, each second under the first reason that applies to it."""
        counted = segmentlist()
        for reason, spans in [
            *excluded.items(),
            ("outside conditioning.span", outside),
            ("outside conditioning.segments", unlisted),
            (f"segment shorter than {shortest} s", science - long_enough),
            ("segment edge", long_enough - whitened),
            ("in conditioning.vetoes", whitened & vetoed),
        ]:
            if fresh := spans - counted:
                self.lost[reason] = fresh
                counted = counted | fresh

        self.windows: dict[tuple[int, int], tuple[int, int]] = {}
        """The strain that each chunk is made from."""
        for start, end in whitened if self.live else []:
            for first, last in _even_chunks(int(start), int(end), settings.chunk_duration):
                self.windows[first, last] = (
                    max(first - _OVERLAP * edge, int(start) - edge),
                    min(last + _OVERLAP * edge, int(end) + edge),
                )

    def listed_gates(self, window: tuple[int, int]) -> list[tuple[float, float]]:
        """The user's that touch a window."""
        first = bisect_right(self.gates, window[0], key=itemgetter(1))
        return list(
            map(tuple, self.gates[first : bisect_left(self.gates, window[1], key=itemgetter(0))])
        )


def check_lists(settings: ConditioningSettings) -> None:
    """Raise `InputError` for a list of segments, vetoes or gates that cannot be read."""
    for lists, read in (
        (settings.segments, read_segments),
        (settings.vetoes, read_segments),
        (settings.gates, read_gates),
    ):
        for path in filter(None, {list_of(lists, name) for name in DETECTORS}):
            read(path)


def analysable_segments(
    store: StrainStore, settings: ConditioningSettings, categories: Categories
) -> dict[str, segmentlist]:
    """The time that will be live but for gates, in each detector that has any. Reads no strain."""
    return {
        name: plan.live for name, plan in _plans(store, settings, categories).items() if plan.live
    }


def unflagged_live_time(
    detector: str, data: segmentlist, settings: ConditioningSettings
) -> segmentlist:
    """What `analysable_segments` would give for `data` that pass all flags."""
    return _Plan(detector, settings, data, segmentlist(), {}).live


def condition(
    client: Client,
    store: StrainStore,
    settings: ConditioningSettings,
    categories: Categories,
    f_low: float,
    parent: Location,
) -> WhitenedStrain:
    """Whiten `store` from `f_low` (hertz) upwards, into a folder of `parent`.

    Searches whose `categories` leave the same segments share one folder, and its work is done once.
    """
    plans = _plans(store, settings, categories)
    for detector in (name for name, plan in plans.items() if plan.live):
        highest = min(store.sample_rate(detector), settings.sample_rate) / 4
        if not _LOWEST_F_LOW <= f_low <= highest:
            raise InputError(
                f"The lowest frequency must be from {_LOWEST_F_LOW:g} to {highest:g} Hz for "
                f"{detector}'s strain, not {f_low:g} Hz."
            )

    windows = {name: list(plan.windows.items()) for name, plan in plans.items()}
    shaping = settings.model_dump(exclude={"span", "segments", "vetoes", "gates"})
    inputs = (
        store.fingerprint,
        windows,
        shaping,
        [plan.gates for plan in plans.values()],
        float(f_low),
    )
    key = content_key(_VERSION, FORMAT_VERSION, *inputs)
    stage, cuts = Stage("conditioning", parent / key, key), [own.lost for own in plans.values()]
    output = WhitenedStrain(stage, settings.sample_rate, categories, cuts=content_key(cuts))
    chunks = {
        f"{detector}-{chunk[0]}": (detector, chunk, window)
        for detector, plan in plans.items()
        for chunk, window in plan.windows.items()
    }

    def part(own: ConditioningSettings, name: str) -> Covering[dict[str, Any]]:
        detector, _, window = chunks[name]
        listed = plans[detector].listed_gates(window)
        work = partial(_condition_chunk, store, own, f_low, output, *chunks[name], listed)
        return Covering(work, chunks[name][:1], *chunks[name][1])

    results = output.stage.run(client, {name: part(settings, name) for name in chunks})

    shared = _shared_gates(
        (chunks[name][0], gate["peak"])
        for name in chunks
        for gate in results[name]["gates"]
        if gate["peak"] not in plans[chunks[name][0]].gates
    )
    ungated = settings.model_copy(update={"gate_snr": None})
    peaks = {name: sorted(peak for own, peak in shared if own == name) for name in plans}
    again = {
        f"{name}-ungated": part(ungated, name)
        for name, (detector, _, (start, end)) in chunks.items()
        if bisect_left(peaks[detector], start) < bisect_left(peaks[detector], end)
    }
    for name, result in output.stage.run(client, again).items():
        results[name.removesuffix("-ungated")] = result
    output.write_records(
        {
            detector: _record(plan, [results[f"{detector}-{start}"] for start, _ in plan.windows])
            for detector, plan in plans.items()
        }
    )
    return output


def _shared_gates(peaks: Iterable[tuple[str, float]]) -> set[tuple[str, float]]:
    """Those of these detectors' GPS times at which another detector has a gate too."""
    return {
        peak
        for one, other in pairwise(sorted(peaks, key=itemgetter(1)))
        if one[0] != other[0] and other[1] - one[1] <= _SIMULTANEOUS
        for peak in (one, other)
    }


def _plans(
    store: StrainStore, settings: ConditioningSettings, categories: Categories
) -> dict[str, _Plan]:
    plans = {
        name: _Plan(
            name, settings, science_segments(store, name, categories),
            veto_segments(store, name, categories), excluded_segments(store, name, categories),
        )
        for name in sorted(store.detectors)
    }  # fmt: skip
    if not any(plan.live for plan in plans.values()):
        losses = [f"{name}: {_main_losses(plan)}" for name, plan in plans.items()]
        raise UnsuitedDataError(f"No strain can be analysed. {'. '.join(losses)}.")
    return plans


def _main_losses(plan: _Plan) -> str:
    largest = sorted(plan.lost.items(), key=lambda loss: -abs(loss[1]))[:2]
    return ", ".join(
        f"{reason} ({abs(spans):.0f} s in GPS {spans[0][0]:.0f}-{spans[-1][1]:.0f})"
        for reason, spans in largest
    )


def _even_chunks(start: int, end: int, longest: int) -> list[tuple[int, int]]:
    """Chunks of nearly equal length, so that none is left too short for a good spectrum."""
    count = -(-(end - start) // longest)
    return list(pairwise(start + (end - start) * index // count for index in range(count + 1)))


def _condition_chunk(
    store: StrainStore,
    settings: ConditioningSettings,
    f_low: float,
    output: WhitenedStrain,
    detector: str,
    chunk: tuple[int, int],
    window: tuple[int, int],
    listed: list[tuple[float, float]],
) -> dict[str, Any]:
    strain = store.read(detector, *window)
    (start, end), epoch, rate = chunk, window[0] + corrupt_seconds(settings), settings.sample_rate
    listed = [(first - epoch, last - epoch) for first, last in listed]
    result = condition_stretch(strain, store.sample_rate(detector), settings, f_low, listed)
    owned = result.whitened[(start - epoch) * rate : (end - epoch) * rate]
    output.write_chunk(detector, start, owned, result.taps)
    gates = [
        Gate(
            max(epoch + gate.start, start), min(epoch + gate.end, end), epoch + gate.peak, gate.snr
        )
        for gate in result.gates
        if epoch + gate.start < end and epoch + gate.end > start
    ]
    return {"f_high": result.band.top, "gates": [asdict(gate) for gate in gates]}


def _record(plan: _Plan, results: list[dict[str, Any]]) -> DetectorRecord:
    gates = _joined([Gate(**gate) for result in results for gate in result["gates"]])
    gated = plan.live & segmentlist(segment(gate.start, gate.end) for gate in gates)
    return DetectorRecord(
        chunks=list(plan.windows),
        f_high=median_low([result["f_high"] for result in results] or [0.0]),
        gates=gates,
        live=[tuple(span) for span in plan.live - gated],
        lost={
            reason: list(map(tuple, spans))
            for reason, spans in (plan.lost | {"gated": gated}).items()
            if spans
        },
    )


def _joined(gates: list[Gate]) -> list[Gate]:
    """Make one gate of the two halves that neighbouring chunks report."""
    whole: list[Gate] = []
    for gate in gates:
        if whole and whole[-1].end == gate.start:
            louder = max(whole[-1], gate, key=lambda half: half.snr)
            whole[-1] = replace(louder, start=whole[-1].start, end=gate.end)
        else:
            whole.append(gate)
    return whole
