"""Coherent WaveBurst's settings for binaries in the third observing run, and its vetoes."""

from dataclasses import dataclass

from gwdask.burst.vetoes import Cut

RATE = 1024
"""Hertz."""
BLACK_PROBABILITY = 1e-3


@dataclass(frozen=True)
class Configuration:
    """What differs between the searches for lighter and heavier binaries."""

    levels: int
    pattern_reach: int
    threshold: float
    cuts: tuple[Cut, ...]


CONFIGURATIONS = {
    "bbh": Configuration(7, 2, 5.5, (
        Cut("correlation", low=0.7),
        Cut("subnetwork_correlation", low=0.7),
        Cut("norm", low=2.5),
        Cut("outer_energy", low=0.25),
        Cut("chisq", high=10**0.2),
        Cut("frequency", 60, 300),
        Cut("chirp_mass", 1, 70),
        Cut("bandwidth", low=5, veto="line"),
        Cut("narrow_share", high=0.8, veto="line"),
    )),
    "imbh": Configuration(6, 0, 5.0, (
        Cut("correlation", low=0.8),
        Cut("subnetwork_correlation", low=0.7),
        Cut("norm", low=4),
        Cut("outer_energy", low=0.09),
        Cut("chisq", high=10**0.4),
        Cut("frequency", 24, 100),
        Cut("chirp_size", low=10, veto="chirp_mass"),
        Cut("chirp_size_over_outer", low=15, veto="chirp_mass"),
    )),
}  # fmt: skip
