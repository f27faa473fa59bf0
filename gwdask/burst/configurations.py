"""Coherent WaveBurst's settings for binaries in the third observing run, and its vetoes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Booleans, Columns, Floats

RATE = 1024
"""Hertz."""
BLACK_PROBABILITY = 1e-3


@dataclass(frozen=True)
class Configuration:
    """What differs between the searches for lighter and heavier binaries."""

    levels: int
    pattern_reach: int
    threshold: float
    cuts: dict[str, Callable[[Columns], Booleans]]
    """Which events pass, by the name of the veto."""

    def vetoes(self, events: Columns) -> np.ndarray[tuple[int, ...], np.dtype[np.str_]]:
        """The first veto that each event fails, or an empty text."""
        return np.select([~cut(events) for cut in self.cuts.values()], list(self.cuts), "")


def _between(values: Floats, low: float, high: float) -> Booleans:
    return (values > low) & (values < high)


def _is_no_line(events: Columns) -> Booleans:
    narrow = (events["line_share"] > 0.8) & (events["line_width"] < 5)
    return np.asarray(~narrow & (events["bandwidth"] >= 5))


def _is_heavy(events: Columns) -> Booleans:
    return np.asarray(abs(events["chirp_mass"]) > np.maximum(10, 15 * events["outer_energy"]))


CONFIGURATIONS = {
    "bbh": Configuration(7, 2, 5.5, {
        "correlation": lambda events: events["correlation"] > 0.7,
        "subnetwork_correlation": lambda events: events["subnetwork_correlation"] > 0.7,
        "norm": lambda events: events["norm"] > 2.5,
        "outer_energy": lambda events: events["outer_energy"] > 0.25,
        "chisq": lambda events: events["chisq"] < 10**0.2,
        "frequency": lambda events: _between(events["frequency"], 60, 300),
        "chirp_mass": lambda events: _between(events["chirp_mass"], 1, 70),
        "line": _is_no_line,
    }),
    "imbh": Configuration(6, 0, 5.0, {
        "correlation": lambda events: events["correlation"] > 0.8,
        "subnetwork_correlation": lambda events: events["subnetwork_correlation"] > 0.7,
        "norm": lambda events: events["norm"] > 4,
        "outer_energy": lambda events: events["outer_energy"] > 0.09,
        "chisq": lambda events: events["chisq"] < 10**0.4,
        "frequency": lambda events: _between(events["frequency"], 24, 100),
        "chirp_mass": _is_heavy,
    }),
}  # fmt: skip


def veto_ranks(events: Columns) -> Floats:
    """`eta1`; or for an event with a `veto`, a negative number that rises with `eta0`."""
    return np.where(events["veto"] == "", events["eta1"], -1 / events["eta0"]).astype(np.float32)
