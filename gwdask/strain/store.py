"""Reading a strain store."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from numpy.typing import NDArray

from gwdask.arrays import Columns, Floats, Integers
from gwdask.errors import InputError
from gwdask.io.files import read_json
from gwdask.io.paths import Location, PathLike, locate
from gwdask.strain.layout import (
    COMPLETION_MARK,
    DRAFT,
    FORMAT,
    FORMAT_VERSION,
    GLITCH_COLUMNS,
    MASK_ARRAYS,
    SIGNAL_COLUMNS,
    Layout,
    masks_digest,
    strain_array,
)
from gwdask.strain.masks import Masks, State

if TYPE_CHECKING:
    import xarray


def for_zarr(path: Location) -> Path | str:
    """A place as Zarr and xarray take it."""
    return path if isinstance(path, Path) else str(path)


def store_attributes(path: Location) -> dict[str, Any] | None:
    """The attributes of the complete store at `path`, or None if there is none."""
    try:
        attributes: dict[str, Any] = read_json(path / COMPLETION_MARK)["attributes"]
        if attributes["format"] != FORMAT:
            return None
        version = int(attributes["format_version"])
    except OSError, ValueError, KeyError, TypeError:
        return None
    if version > FORMAT_VERSION:
        raise InputError(
            f"The strain store {path} has format version {version}, and this gwdask reads up to "
            f"version {FORMAT_VERSION}. Upgrade gwdask."
        )
    return attributes


class StrainStore:
    """Strain from one or more detectors, with masks, in a Zarr group.

    Opening reads one small file, and a pickle holds only the path and the fingerprint.
    """

    def __init__(self, path: PathLike | Location) -> None:
        self.path = locate(path).resolve()
        self.fingerprint: str = self._attributes["fingerprint"]
        """A digest of the samples and masks, whatever their chunking."""

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "fingerprint": self.fingerprint}

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"StrainStore({str(self.path)!r})"

    @cached_property
    def layout(self) -> Layout:
        """Which seconds the rows of the arrays are."""
        return Layout.from_attributes(self._attributes)

    @property
    def detectors(self) -> tuple[str, ...]:
        """In alphabetical order."""
        return self.layout.detectors

    @property
    def simulated(self) -> bool:
        """Whether any of the data were simulated."""
        return bool(self._attributes["simulated"])

    @property
    def origins(self) -> list[str]:
        """Where the noise came from. Stores that share an origin have one noise at one time."""
        return list(self._attributes["origins"])

    @property
    def cpu_seconds(self) -> float:
        """What the workers spent on writing the store."""
        return float(self._attributes["cpu_seconds"])

    def sample_rate(self, detector: str) -> int:
        """Hertz."""
        self._require(detector)
        return self.layout.sample_rates[detector]

    def stored_dtype(self, detector: str) -> str:
        """The precision in which a detector's samples are kept: float32 or float64."""
        self._require(detector)
        return str(self._attributes["dtypes"][detector])

    def read(self, detector: str, start: int, end: int) -> Floats:
        """Strain from GPS second `start` up to `end`, as float64; NaN where there are no data."""
        strain = np.full((end - start, self.sample_rate(detector)), np.nan)
        first, last = self.layout.row_at(start), self.layout.row_at(end)
        stored = self._read(strain_array(detector), slice(first, last))
        # Zarr reads a lost chunk as NaN, without a word.
        if (empty := np.isnan(stored[:, 0])).any():
            states = self._read("state", (self.detectors.index(detector), slice(first, last)))
            if (states[empty] == State.VALID).any():
                raise self._damaged(strain_array(detector))
        for span_start, span_end in self.layout.spans_of_rows(first, last):
            seconds = span_end - span_start
            strain[span_start - start : span_end - start] = stored[:seconds]
            stored = stored[seconds:]
        return strain.ravel()

    def masks(self, detector: str, rows: slice | None = None) -> Masks:
        """A detector's masks for `rows` of `layout`, or for all of them."""
        self._require(detector)
        where = (self.detectors.index(detector), rows or slice(None))
        masks: Masks = np.stack([self._read(name, where) for name in MASK_ARRAYS])
        if rows is None and masks_digest(masks) != self._attributes["mask_digests"][detector]:
            raise self._damaged("the masks")
        return masks

    def mask_runs(self, detector: str) -> tuple[Integers, Masks]:
        """The rows at which its masks change, from 0 to their number; and the masks in between."""
        if detector not in self._mask_runs:
            masks = self.masks(detector)
            starts = np.flatnonzero(np.r_[True, (masks[:, 1:] != masks[:, :-1]).any(axis=0)])
            self._mask_runs[detector] = np.append(starts, masks.shape[1]), masks[:, starts]
        return self._mask_runs[detector]

    @cached_property
    def _mask_runs(self) -> dict[str, tuple[Integers, Masks]]:
        return {}

    @cached_property
    def signals(self) -> Columns:
        """The signals that a simulation put in, by time: `SIGNAL_COLUMNS`, perhaps with no rows."""
        if not self._attributes["signal_count"]:
            return {name: np.empty(0) for name in SIGNAL_COLUMNS}
        return dict(zip(SIGNAL_COLUMNS, self._read("signals", slice(None)), strict=True))

    @cached_property
    def glitches(self) -> Columns:
        """The glitches that a simulation put in, by time: `GLITCH_COLUMNS`, perhaps no rows."""
        count = self._attributes.get("glitch_count")
        return {
            name: np.array(
                self._read(f"glitches/{name}", slice(None)).tolist() if count else [], kind
            )
            for name, (kind, _) in GLITCH_COLUMNS.items()
        }

    def dataset(self) -> xarray.Dataset:
        """The store as a lazy, Dask-backed dataset along `gps`, which counts whole seconds.

        `strain_H1` and so on are shaped (gps, sample), and the masks `valid`, `state`, `quality`
        and `injections` (detector, gps).
        """
        import xarray

        dataset: xarray.Dataset = xarray.open_zarr(
            for_zarr(self.path), consolidated=False, drop_variables=["signals"]
        )
        # The square of strain underflows in single precision.
        strain = {
            name: dataset[name].astype(np.float64) for name in map(strain_array, self.detectors)
        }
        dataset = dataset.assign(strain).assign(valid=dataset["state"] == State.VALID.value)
        return dataset.assign_coords(detector=list(self.detectors))

    @cached_property
    def _attributes(self) -> dict[str, Any]:
        attributes = store_attributes(self.path)
        if attributes is None and (self.path / DRAFT).is_dir():
            raise InputError(
                f"The strain store {self.path} is incomplete. Run the command that was making it "
                "again."
            )
        if attributes is None:
            raise InputError(f"{self.path} is not a strain store.")
        # A store that was unpickled knows what it held when it was first opened.
        if getattr(self, "fingerprint", None) not in (None, attributes["fingerprint"]):
            raise InputError(f"The strain store {self.path} was replaced while it was in use.")
        return attributes

    def _require(self, detector: str) -> None:
        if detector not in self.detectors:
            raise InputError(f"{self.path} has no {detector}, only {', '.join(self.detectors)}.")

    def _read(self, name: str, where: slice | tuple[int, slice]) -> NDArray[Any]:
        try:
            array = zarr.open_array(for_zarr(self.path / name), mode="r", zarr_format=3)
            return np.asarray(array[where])
        except (FileNotFoundError, ValueError) as error:
            raise self._damaged(name) from error

    def _damaged(self, part: str) -> InputError:
        return InputError(
            f"The strain store {self.path} is damaged: part of {part} is lost or unreadable. "
            "Run the command that made it again; if that does not repair it, delete it first."
        )
