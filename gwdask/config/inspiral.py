"""Settings of the templated search."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from gwdask.config.bank import BankDescription
from gwdask.config.section import Approximant, FullPath, Section, as_list
from gwdask.io.paths import full_path


def _kind_of_bank(bank: Any) -> str:
    if isinstance(bank, list | tuple):
        return "<parts>"
    return "<description>" if isinstance(bank, dict | BankDescription) else "<file>"


BankSource = Annotated[
    Annotated[BankDescription, Tag("<description>")]
    | Annotated[tuple[BankDescription, ...], Field(min_length=1, max_length=20), Tag("<parts>")]
    | Annotated[FullPath, Tag("<file>")],
    Discriminator(_kind_of_bank),
]


def _function(reference: str) -> str:
    path, _, name = reference.rpartition(":")
    if not (path and name.isidentifier()):
        raise ValueError("it must be of the form FILE:FUNCTION, as in mine.py:loudness")
    return f"{full_path(path)}:{name}"


Function = Annotated[str, AfterValidator(_function)]


class PriorSettings(Section):
    """Where in the bank the detectable signals are expected. Mass ratios are all as likely."""

    mass_power: float = Field(1.0, ge=-10, le=10)
    """In equal steps of its log, their number goes as this power of the chirp mass."""
    peak_chirp_mass: float = Field(50.0, ge=0.1, le=10_000)
    """Above so many solar masses, in the detector frame, the power is -2."""
    spin_width: float = Field(0.3, ge=0.01, le=100)
    """The standard deviation of their effective spins."""


class InspiralSettings(Section):
    """The matched filter, and coincidence between detectors."""

    bank: BankSource = BankDescription()
    """The path of a bank in PyCBC's HDF5 or XML, or one or several descriptions to place."""
    approximant: Approximant = "IMRPhenomD"
    """The waveform model of every template."""
    f_low: float = Field(20.0, ge=5, le=200)
    """The lowest frequency, in hertz. A template's own `f_lower` holds where it is higher."""
    snr_threshold: float | None = Field(None, ge=3, le=1000)
    """The least SNR of a trigger. Unset, it is from 4 to 5.5: the lowest that is expected to give
    at most two million triggers in each detector."""
    cluster_window: float | None = Field(None, gt=0, le=10)
    """If set, also store the triggers that are the bank's loudest for so many seconds each way."""
    timing_slack: float = Field(0.005, ge=0, le=0.015)
    """Seconds by which coincident triggers may differ, beyond the light travel time. A template
    has at least 3.75 ms for each 100 solar masses."""
    single_threshold: float = Field(8.0, ge=6, le=1000)
    """The re-weighted SNR from which a trigger without a partner is a candidate."""
    partner_threshold: float | None = Field(4.0, ge=3.5, le=1000)
    """The least SNR of a seed's [quiet partner](significance.md#quiet-partners); null for none."""
    seed_interval: float = Field(60.0, ge=1, le=1e9)
    """In Gaussian noise, a detector has a trigger that could be a seed once in so many seconds."""
    ranking: Literal["learned", "production", "reweighted"] | None = None
    """The [statistic](ranking.md). Unset, it is `learned` if there is a `model` or enough to train
    one, and otherwise `production`."""
    model: FullPath | None = None
    """Another run's `inspiral/ranking.npz`, to rank with in place of training."""
    trees: int = Field(100, ge=0, le=10_000)
    """How many trees `learned` grows. With none it is only formulas, and needs no injections."""
    features: Annotated[tuple[Function, ...], BeforeValidator(as_list)] = ()
    """[Your own](extending.md) for the trees, each as FILE:FUNCTION."""
    statistic: Function | None = None
    """Likewise, your own measure of a trigger, whose quadrature sum is then the ranking."""
    prior: PriorSettings = PriorSettings()
