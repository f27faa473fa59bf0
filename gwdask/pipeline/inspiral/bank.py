"""Getting a run its bank: from the user's file, from the cache, or by placing it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import lalsimulation
import numpy as np
from distributed import Client
from filelock import FileLock, Timeout

from gwdask.cluster.progress import say
from gwdask.config.bank import BankDescription
from gwdask.config.inspiral import BankSource
from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.bank.grid import as_table, join
from gwdask.inspiral.bank.placement import estimate_size, place_slice
from gwdask.inspiral.bank.region import Region
from gwdask.inspiral.bank.verification import Coverage, Verification, best_matches
from gwdask.io.files import load_array, save_array
from gwdask.io.paths import Location, cache_folder
from gwdask.pipeline.inspiral.bank_files import read_bank, read_record, write_bank
from gwdask.pipeline.storage.stage import Part, Stage, content_key, discard
from gwdask.signals.noise_curves import absolute_curve, curve_fingerprint
from gwdask.signals.waveforms import Binaries

_VERSION = 3
_MOST_TEMPLATES = 2_000_000
_SIGNALS, _DENSE_SIGNALS = 5000, 2000
_SLICES_VERIFIED_TOGETHER = 5
_PROMISED_SHARE = 0.99
# Each use of random numbers has its own stream.
_SURVEY, _PLACEMENT, _VERIFICATION = range(3)


def obtain_bank(
    client: Client, source: BankSource, approximant: str, f_low: float, work: Location | None = None
) -> Path:
    """The path of a sound bank file for waveforms that start at `f_low` hertz.

    A description is placed and verified on the cluster the first time, and kept in the cache.
    The workers write to the folder `work`, or else to the cache too.
    """
    if isinstance(source, Path):
        read_bank(source)
        return source
    if isinstance(source, tuple):
        return _joined([obtain_bank(client, part, approximant, f_low, work) for part in source])
    region, path, record = _describe(source, approximant, f_low)
    if region.limits.max_total_mass < source.heaviest_total_mass:
        say(
            f"The bank leaves out total masses above {region.limits.max_total_mass:.4g} solar "
            f"masses: with {approximant} they end too close to {region.f_low:.3g} Hz."
        )
    if _is_sound(path):
        return path
    with _alone_in_placing(path):
        if not _is_sound(path):
            say(f"Placing the bank once; later runs will find it in {path.parent}.")
            stage = Stage("bank", (work or path.parent) / f"{path.stem}.parts", path.stem)
            templates, verification = _place_and_verify(client, stage, region)
            bank = Bank(templates, np.full(len(templates), record["f_low"]))
            write_bank(path, bank, record | {"verification": asdict(verification)})
            discard(stage.folder)
    return path


def count_templates(source: BankSource, approximant: str, f_low: float) -> tuple[int, int]:
    """How many the bank has, and about how many of those have yet to be placed."""
    if isinstance(source, Path):
        return len(read_bank(source)), 0
    if isinstance(source, tuple):
        counts = [count_templates(part, approximant, f_low) for part in source]
        return sum(own[0] for own in counts), sum(own[1] for own in counts)
    region, path, _ = _describe(source, approximant, f_low)
    if _is_sound(path):
        return len(read_bank(path)), 0
    return (size := _Work(region, path).survey()), size


def _describe(
    source: BankDescription, approximant: str, f_low: float
) -> tuple[Region, Path, dict[str, Any]]:
    """What the bank covers, its place in the cache, and its record."""
    f_low = float(max(f_low, source.f_low or 0))
    settings = source.model_dump(exclude={"f_low"}) | {
        "noise_curve": curve_fingerprint(source.noise_curve)
    }
    for_workers = source.model_copy(update={"noise_curve": absolute_curve(source.noise_curve)})
    key = content_key(_VERSION, settings, approximant, f_low, lalsimulation.__version__)
    record = {"description": settings, "approximant": approximant, "f_low": f_low}
    return Region.of(for_workers, approximant, f_low), _cache_folder() / f"{key}.hdf", record


def _joined(parts: list[Path]) -> Path:
    """One bank of these, whose verification is that of the part that covers least."""
    path = _cache_folder() / f"{content_key([part.name for part in parts])}.hdf"
    if not _is_sound(path):
        banks, records = list(map(read_bank, parts)), [read_record(part) or {} for part in parts]
        f_lower = np.concatenate([bank.f_lower for bank in banks])
        figures = (record["verification"] for record in records)
        worst = min(figures, key=lambda own: own["coverage"]["share_reaching"])
        record = {"parts": records, "verification": worst | {"templates": len(f_lower)}}
        write_bank(path, Bank(join([bank.binaries for bank in banks]), f_lower), record)
    return path


def read_verification(path: Path) -> Verification | None:
    """What was measured when a bank was placed, or None if gwdask did not place it.

    `str` of it is a line for a person, and `dataclasses.asdict` suits JSON.
    """
    figures = (read_record(path) or {}).get("verification")
    if figures is None:
        return None
    dense = figures["dense_coverage"]
    return Verification(
        figures["templates"], Coverage(**figures["coverage"]), Coverage(**dense) if dense else None
    )


def _cache_folder() -> Path:
    return cache_folder() / "banks"


def _is_sound(path: Path) -> bool:
    with suppress(InputError, PermissionError):
        read_bank(path)
        return True
    return False


@contextmanager
def _alone_in_placing(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases if this process is killed."""
    lock = FileLock(path.with_suffix(".lock"))
    with ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(lock.acquire(blocking=False))
        except Timeout:
            say("Waiting for another run, which is placing the same bank.")
            held.enter_context(lock)
        except OSError as error:
            raise InputError(
                f"Cannot keep banks in {path.parent}: {error.strerror}. "
                "Set GWDASK_CACHE to a folder that you can write to."
            ) from None
        yield


def _place_and_verify(
    client: Client, stage: Stage, region: Region
) -> tuple[Binaries, Verification]:
    def run(step: str, parts: dict[str, Part]) -> dict[str, Any]:
        return replace(stage, name=f"bank {step}").run(client, parts)

    work = _Work(region, stage.folder)
    size = run("survey", {"survey": work.survey})["survey"]
    if size >= _MOST_TEMPLATES:
        discard(stage.folder)
        raise InputError(
            f"The bank would need about {size / 1e6:.1f} million templates or more, and the limit "
            f"is {_MOST_TEMPLATES / 1e6:g} million. "
            "Narrow its masses or spins, or lower minimal_match."
        )

    # Odd slices wait for the even ones, and need not cover again what those reach.
    indices = range(len(region.slices()))
    for step, wave in {"pass 1": indices[0::2], "pass 2": indices[1::2]}.items():
        run(step, {f"place-{index}": partial(work.place, index) for index in wave})
    templates = work.templates(indices)
    templates = templates[np.argsort(templates.chirp_mass, kind="stable")]

    starts = indices[::_SLICES_VERIFIED_TOGETHER]
    results = run("verify", {f"verify-{start}": partial(work.verify, start) for start in starts})
    matches, dense_matches = map(np.concatenate, zip(*results.values(), strict=True))
    verification = Verification(
        len(templates),
        Coverage.of(matches, region.limits.minimal_match),
        Coverage.of(dense_matches, region.limits.dense_match) if len(dense_matches) else None,
    )
    if verification.coverage.share_reaching < _PROMISED_SHARE:
        say(f"The bank falls short of {_PROMISED_SHARE:.0%}: {verification.coverage}.")
    return templates, verification


@dataclass(frozen=True)
class _Work:
    """The tasks of one bank. They pass templates on through a file for each slice."""

    region: Region
    folder: Location

    def survey(self) -> int:
        return estimate_size(self.region, self._rng(_SURVEY, 0))

    def place(self, index: int) -> None:
        slices = self.region.slices()
        near = range(len(slices))[max(index - 1, 0) : index + 2]
        neighbours = self.templates(near[::2] if index % 2 else range(0))
        surroundings = slices[near[0]].up_to(slices[near[-1]])
        placed = place_slice(slices[index], surroundings, neighbours, self._rng(_PLACEMENT, index))
        save_array(self.folder / f"{index}.npy", as_table(placed))

    def verify(self, start: int) -> tuple[list[float], list[float]]:
        """The best matches of signals in the slices from `start` on, and in their dense parts."""
        slices, rng = self.region.slices(), self._rng(_VERIFICATION, start)
        own = slices[start : start + _SLICES_VERIFIED_TOGETHER]
        near = range(len(slices))[max(start - 1, 0) : start + len(own) + 1]
        signals = join([part.draw(math.ceil(_SIGNALS / len(slices)), rng) for part in own])
        dense_slices = sum(part.dense_part() is not None for part in slices)
        dense_signals = [
            dense.draw(math.ceil(_DENSE_SIGNALS / dense_slices), rng)
            for dense in filter(None, map(Region.dense_part, own))
        ]
        surroundings = slices[near[0]].up_to(slices[near[-1]])
        best = best_matches(join([signals, *dense_signals]), self.templates(near), surroundings)
        return best[: len(signals)].tolist(), best[len(signals) :].tolist()

    def templates(self, indices: range) -> Binaries:
        return join([Binaries(*load_array(self.folder / f"{index}.npy")) for index in indices])

    def _rng(self, use: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.region.limits.seed, use, index])
