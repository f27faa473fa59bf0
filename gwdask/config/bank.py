"""The description of a template bank."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gwdask.config.section import Section

LIGHTEST_MASS, HEAVIEST_MASS = 0.1, 10_000.0
Mass = Annotated[float, Field(ge=LIGHTEST_MASS, le=HEAVIEST_MASS)]
Spin = Annotated[float, Field(ge=0, le=0.999)]
Match = Annotated[float, Field(ge=0.8, le=0.995)]


class BankDescription(Section):
    """The binaries that a bank covers, and how closely. Masses are in the detector frame."""

    min_mass1: Mass = LIGHTEST_MASS
    """The least mass of the heavier body, in solar masses. It is never below `min_mass2`."""
    max_mass1: Mass = HEAVIEST_MASS
    """The greatest mass of the heavier body, in solar masses."""
    min_mass2: Mass = 5.0
    """The least mass of the lighter body, in solar masses."""
    max_mass2: Mass = HEAVIEST_MASS
    """The greatest mass of the lighter body, in solar masses."""
    min_total_mass: Mass = 2 * LIGHTEST_MASS
    """The least total mass, in solar masses."""
    max_total_mass: Mass = 400.0
    """The greatest total mass, in solar masses."""
    max_mass_ratio: float = Field(100.0, ge=1, le=100)
    """The greatest ratio of the heavier mass to the lighter."""
    max_spin1: Spin = 0.99
    """The greatest dimensionless spin of the heavier body, along or against the orbit."""
    max_spin2: Spin = 0.99
    """The greatest dimensionless spin of the lighter body, along or against the orbit."""
    minimal_match: Match = 0.97
    """The share of its SNR that the best template recovers, for 99 % of signals."""
    dense_match: Match = 0.99
    """A higher minimal match for heavy binaries of similar masses, which need few templates."""
    dense_min_chirp_mass: Mass = 20.0
    """The chirp mass from which `dense_match` holds, in solar masses."""
    dense_max_mass_ratio: float = Field(4.0, ge=1, le=100)
    """The mass ratio up to which `dense_match` holds."""
    noise_curve: str = Field("aligo_o3", min_length=1)
    """The name of a noise curve, or the path of a text file of frequency and ASD."""
    f_low: float | None = Field(None, ge=5, le=200)
    """Where these templates start, in hertz, if that is above `inspiral.f_low`."""
    f_high: float = Field(1024.0, ge=32, le=8192)
    """The highest frequency that counts towards a match, in hertz."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the random binaries that place and verify the bank."""

    @property
    def mass2_range(self) -> tuple[float, float]:
        """The least and greatest mass of the lighter body that all the limits together allow."""
        least = max(
            self.min_mass2,
            self.min_mass1 / self.max_mass_ratio,
            self.min_total_mass / (1 + self.max_mass_ratio),
            self.min_total_mass - self.max_mass1,
        )
        greatest = min(
            self.max_mass2,
            self.max_mass1,
            self.max_total_mass / 2,
            self.max_total_mass - self.min_mass1,
        )
        return least, greatest

    @property
    def heaviest_total_mass(self) -> float:
        """The greatest total mass that all the limits together allow."""
        mass2 = self.mass2_range[1]
        return min(self.max_total_mass, mass2 + min(self.max_mass1, self.max_mass_ratio * mass2))

    @model_validator(mode="after")
    def _holds_binaries(self) -> Self:
        for name in ("mass1", "mass2", "total_mass"):
            least, greatest = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if least > greatest:
                raise ValueError(f"min_{name} ({least:g}) is above max_{name} ({greatest:g})")
        least, greatest = self.mass2_range
        if least > greatest:
            raise ValueError(
                "no binary fits the limits on the masses: the lighter body would have to be "
                f"at least {least:g} and at most {greatest:g} solar masses"
            )
        return self
