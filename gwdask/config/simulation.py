"""Settings of simulated strain."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gwdask.config.section import Approximant, Detector, Section

_Mass = Annotated[float, Field(ge=0.5, le=2000)]
_Spin = Annotated[float, Field(ge=-0.998, le=0.998)]
_Angle = Annotated[float, Field(ge=-2 * math.pi, le=2 * math.pi)]

_LARGEST_MASS_RATIO = 200


class SignalSettings(Section):
    """One merger. Give either `distance` or `snr`; angles left unset are drawn isotropically."""

    time: float = Field(gt=0)
    """When it merges at the Earth's centre, in seconds after `gps_start`. This is the model's zero
    of time: the amplitude peaks up to 10 ms earlier for each 100 solar masses."""
    mass1: _Mass
    """Solar masses, in the detector frame."""
    mass2: _Mass
    """Solar masses, in the detector frame."""
    spin1z: _Spin = 0.0
    """The first body's dimensionless spin along the orbital axis."""
    spin2z: _Spin = 0.0
    """The second body's dimensionless spin along the orbital axis."""
    distance: float | None = Field(None, ge=0.01, le=1e6)
    """Luminosity distance, in Mpc."""
    snr: float | None = Field(None, gt=0, le=1e5)
    """The optimal SNR in the network of simulated detectors, which sets the distance."""
    ra: _Angle | None = None
    """Right ascension, in radians."""
    dec: float | None = Field(None, ge=-math.pi / 2, le=math.pi / 2)
    """Declination, in radians."""
    inclination: _Angle | None = None
    """The angle between the orbital axis and the line of sight, in radians."""
    polarization: _Angle | None = None
    """The polarisation angle, in radians."""
    phase: _Angle | None = None
    """The orbital phase at `f_low`, in radians."""
    approximant: Approximant = "IMRPhenomD"
    """The waveform model."""
    f_low: float = Field(15.0, ge=5, le=400)
    """Where the signal starts, in hertz. It has its full strength from 1.2 times this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.distance is None) == (self.snr is None):
            raise ValueError("a signal needs either distance or snr, and not both")
        if max(self.mass1, self.mass2) > _LARGEST_MASS_RATIO * min(self.mass1, self.mass2):
            raise ValueError(f"a signal's mass ratio can be at most {_LARGEST_MASS_RATIO}")
        return self


class SimulationSettings(Section):
    """Simulated noise, with signals in it."""

    gps_start: int = Field(1_240_000_000, ge=100_000_000, le=2_000_000_000)
    """The first GPS second."""
    duration: int = Field(1024, ge=1, le=100_000_000)
    """Seconds."""
    detectors: dict[Detector, str] = Field({"H1": "aligo_o3", "L1": "aligo_o3"}, min_length=1)
    """Each detector's noise curve: `aligo_early`, `aligo_o3`, `aligo_design`, `virgo_o3`,
    `virgo_design`, `kagra`, or the path of a text file of frequency and ASD."""
    noise: Literal["gaussian", "realistic"] = "gaussian"
    """`gaussian` is stationary. `realistic` adds spectral lines, drift and 60 glitches an hour."""
    glitches: bool = True
    """Whether `realistic` noise has its glitches. Without them, the rest of it stays the same."""
    recolour: str | None = Field(None, min_length=1)
    """Real strain (a store, a file or a folder) to recolour to the curves and use as the noise.
    It takes the place of `noise`, `gps_start` and `duration`."""
    sample_rate: Literal[1024, 2048, 4096, 8192, 16384] = 2048
    """Hertz."""
    seed: int = Field(0, ge=0, lt=2**63)
    """With the detector and the GPS time, this fixes every random number."""
    signals: tuple[SignalSettings, ...] = Field((), max_length=10_000)
    """The mergers to add to the noise."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for signal in self.signals:
            if signal.time > self.duration - 1 and not self.recolour:
                raise ValueError(
                    f"the signal at time {signal.time:.12g} does not end within the "
                    f"{self.duration} s of data (times are seconds after gps_start); "
                    "change simulation.signals"
                )
        return self
