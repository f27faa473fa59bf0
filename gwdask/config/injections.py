"""Settings of injections: populations to draw from, and files."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from gwdask.config.section import FullPath, Searches, Section, as_list

Model = Literal[
    "TaylorF2", "IMRPhenomD", "IMRPhenomXAS", "IMRPhenomXHM", "SEOBNRv4", "SEOBNRv4_opt",
    "IMRPhenomPv2", "IMRPhenomXP", "IMRPhenomXPHM", "SpinTaylorT4", "SpinTaylorT5",
]  # fmt: skip
PRECESSING = ("IMRPhenomPv2", "IMRPhenomXP", "IMRPhenomXPHM", "SpinTaylorT4", "SpinTaylorT5")
LIGHTEST_MASS, HEAVIEST_MASS = 0.5, 2000.0
LARGEST_MASS_RATIO = 100.0
MOST_INJECTIONS = 1_000_000
FAINTEST_SNR = 5.0

_Mass = Annotated[float, Field(ge=LIGHTEST_MASS, le=HEAVIEST_MASS)]
_Spin = Annotated[float, Field(ge=0, le=1)]
_Distance = Annotated[float, Field(ge=0.01, le=50_000)]
_Eccentricity = Annotated[float, Field(ge=0.5, le=0.99)]


def _black_holes(lightest: float, least_total: float, most_total: float) -> dict[str, Any]:
    masses = {"min_total_mass": least_total, "max_total_mass": most_total}
    for body in "12":
        masses |= {f"min_mass{body}": lightest, f"max_mass{body}": most_total - lightest}
    return masses | {"max_spin1": 0.99, "max_spin2": 0.99, "cosmological": True, "typical_snr": 12}


POPULATIONS: dict[str, dict[str, Any]] = {
    "nsbh": {
        "approximant": "SpinTaylorT5", "f_low": 25,
        "min_mass1": 2, "max_mass1": 16, "min_mass2": 1, "max_mass2": 3,
        "spins": "isotropic", "max_spin1": 1, "max_spin2": 0.05,
        "min_distance": 10, "max_distance": 400,
    },
    "bbh": _black_holes(2, 5, 100) | {
        "approximant": "IMRPhenomXAS", "max_mass_ratio": 4,
        "min_distance": 50, "max_distance": 8000,
    },
    "imbh": _black_holes(10, 120, 800) | {
        "approximant": "IMRPhenomXHM", "f_low": 8, "max_mass_ratio": 10,
        "min_distance": 100, "max_distance": 10_000,
    },
    "eccentric": _black_holes(10, 100, 250) | {
        "eccentricities": (0.66, 0.71, 0.76, 0.81, 0.86, 0.91, 0.95, 0.99),
        "min_distance": 100, "max_distance": 10_000, "trains_burst": False,
    },
    "precessing": _black_holes(2, 4, 200) | {
        "approximant": "IMRPhenomXPHM", "max_mass_ratio": 20, "spins": "isotropic",
        "min_distance": 50, "max_distance": 9000, "trains_burst": False,
    },
    "mlgwsc": {
        "approximant": "IMRPhenomXPHM", "f_low": 20,
        "min_mass1": 7, "max_mass1": 50, "min_mass2": 7, "max_mass2": 50,
        "spins": "isotropic", "max_spin1": 0.99, "max_spin2": 0.99,
        "chirp_distances": True, "min_distance": 130, "max_distance": 350,
    },
    "bns": {
        "approximant": "IMRPhenomD", "f_low": 25,
        "min_mass1": 1, "max_mass1": 2.5, "min_mass2": 1, "max_mass2": 2.5,
        "max_spin1": 0.05, "max_spin2": 0.05,
        "min_distance": 5, "max_distance": 600, "typical_snr": 10,
    },
}  # fmt: skip


class Population(Section):
    """Binaries that are uniform in their two masses and isotropic, weighted to fill space."""

    name: str = Field(min_length=1, max_length=64)
    """What the set is called. The names that `like` takes fill in all that is unset."""
    like: Literal["bns", "nsbh", "bbh", "imbh", "eccentric", "precessing", "mlgwsc"] | None = None
    """The population that fills in what is unset, for a set with another name."""
    count: int | None = Field(None, ge=1, le=MOST_INJECTIONS)
    """How many are drawn. Unset, it is 6.5 times the root of the data's seconds, and none for
    less than 1,000 s."""
    seed: int = Field(0, ge=0, lt=2**63)
    """With the name and the data's first GPS second, this fixes every random number."""
    searches: Searches = ("inspiral", "burst")
    """Those of the run's searches that look for them."""
    trains_burst: bool = True
    """Whether the burst search's ranking learns from them."""
    approximant: Model = "IMRPhenomXPHM"
    """The waveform model."""
    waveforms: Annotated[tuple[FullPath, ...], BeforeValidator(as_list)] = Field(
        (), max_length=10_000
    )
    """[Files](injections.md#waveforms-from-files) that take turns in place of a model."""
    eccentricities: Annotated[tuple[_Eccentricity, ...], BeforeValidator(as_list)] = Field(
        (), max_length=64
    )
    """They take turns in [eccentric mergers](injections.md#eccentric-mergers) of equal masses."""
    optional: bool = False
    """Whether to leave them out with a note, and not to stop, if their model is not installed."""
    f_low: float = Field(15.0, ge=5, le=400)
    """Where signals start, and where their spins and phase are given, in hertz."""
    min_mass1: _Mass
    """The least mass of the first body, in solar masses."""
    max_mass1: _Mass
    """The greatest mass of the first body, in solar masses."""
    min_mass2: _Mass
    """The least mass of the second body, in solar masses."""
    max_mass2: _Mass
    """The greatest mass of the second body, in solar masses."""
    min_total_mass: float = Field(2 * LIGHTEST_MASS, gt=0)
    """The least total mass, in solar masses."""
    max_total_mass: float = Field(2 * HEAVIEST_MASS, gt=0)
    """The greatest total mass, in solar masses."""
    max_mass_ratio: float = Field(LARGEST_MASS_RATIO, ge=1, le=LARGEST_MASS_RATIO)
    """The greatest ratio of the heavier mass to the lighter."""
    spins: Literal["aligned", "isotropic"] = "aligned"
    """Whether spins lie along or against the orbital axis, or point anywhere."""
    max_spin1: _Spin = 0.0
    """The first body's dimensionless spin is uniform in size from 0 to this."""
    max_spin2: _Spin = 0.0
    """The second body's dimensionless spin is uniform in size from 0 to this."""
    min_distance: _Distance = 1.0
    """The least luminosity distance, in Mpc."""
    max_distance: _Distance
    """The greatest luminosity distance, in Mpc."""
    chirp_distances: bool = False
    """Whether those limits hold for 1.4 + 1.4 solar masses, and grow with the chirp mass to the
    power 5/6. Distances are then uniform in volume."""
    typical_snr: float | None = Field(None, ge=1, le=1000)
    """Each distance is drawn round the one that gives this SNR in H1 and L1. Unset, distances are
    uniform."""
    noise_curve: Literal["aligo_early", "aligo_o3", "aligo_design"] = "aligo_o3"
    """The noise in which `typical_snr` holds."""
    cosmological: bool = False
    """Whether the limits on masses hold in the source's frame, and volume is comoving."""
    min_snr: float = Field(FAINTEST_SNR, ge=0, le=1000)
    """An injection of lower optimal SNR in the network counts as missed, without being analysed."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        own = {"name": given} if isinstance(given, str) else given
        if not isinstance(own, dict):
            return own
        base = str(own.get("like") or own.get("name")).lower()
        if base in POPULATIONS:
            return {"name": base} | POPULATIONS[base] | own | {"like": base}
        if own.get("waveforms"):
            heaviest = {"max_mass1": HEAVIEST_MASS, "max_mass2": HEAVIEST_MASS}
            return {"min_mass1": LIGHTEST_MASS, "min_mass2": LIGHTEST_MASS} | heaviest | own
        if "name" in own and not own.keys() & {"like", "min_mass1", "max_mass1"}:
            raise ValueError(
                f"there is no population {own['name']} ({', '.join(POPULATIONS)}). Give one of "
                "those, the masses and distances of your own, or the path of a file"
            )
        return own

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("mass1", "mass2", "total_mass", "distance"):
            least, greatest = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if least > greatest:
                raise ValueError(f"min_{name} ({least:g}) is above max_{name} ({greatest:g})")
        if self.eccentricities and self.waveforms:
            raise ValueError("it cannot have both eccentricities and waveforms")
        if self.chirp_distances and (self.typical_snr or self.cosmological or self.waveforms):
            raise ValueError("chirp_distances rule out typical_snr, cosmological and waveforms")
        if self.spins == "isotropic" and self.approximant not in PRECESSING:
            raise ValueError(
                f"{self.approximant} needs spins: aligned. These precess: {', '.join(PRECESSING)}"
            )
        return self


def set_name(source: Population | Path) -> str:
    """What the table of injections calls those from `source`."""
    return source.stem if isinstance(source, Path) else source.name


def _kind_of_set(source: Any) -> str:
    is_name = isinstance(source, str) and source.isidentifier()
    return "<file>" if isinstance(source, str | Path) and not is_name else "<description>"


def _as_list(sources: Any) -> Any:
    if sources is None:
        return ()
    return [sources] if isinstance(sources, str | Path | dict | Population) else sources


def _distinct(sources: tuple[Population | Path, ...]) -> tuple[Population | Path, ...]:
    names = [set_name(source) for source in sources]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(
            f"two sets are called {min(twice)}. Rename one, as in {{name: more, like: nsbh}}"
        )
    return sources


InjectionSets = Annotated[
    tuple[
        Annotated[
            Annotated[Population, Tag("<description>")] | Annotated[FullPath, Tag("<file>")],
            Discriminator(_kind_of_set),
        ],
        ...,
    ],
    Field(max_length=100),
    BeforeValidator(_as_list),
    AfterValidator(_distinct),
]
