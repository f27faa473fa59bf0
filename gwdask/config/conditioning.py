"""Settings of the road from raw strain to white noise."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag, field_validator

from gwdask.config.section import Detector, FullPath, Section

Lists = Annotated[
    Annotated[FullPath | None, Tag("<file>")] | Annotated[dict[Detector, FullPath], Tag("<each>")],
    Discriminator(lambda value: "<each>" if isinstance(value, dict) else "<file>"),
]


class ConditioningSettings(Section):
    """Resampling, the noise spectrum, gating and whitening."""

    sample_rate: Literal[512, 1024, 2048, 4096, 8192, 16384] = 2048
    """The rate of the whitened strain, in hertz, whatever the rate of the input."""
    chunk_duration: int = Field(default=256, ge=32, le=256)
    """The longest stretch that is whitened with one noise spectrum, in seconds."""
    psd_duration: Literal[2, 4, 8] = 4
    """The length of the spectrum's Fourier transforms and of the whitening filter, in seconds.

    Half of it is lost at each end of a segment, and segments under four times as long are dropped.
    """
    gate_snr: float | None = Field(default=250.0, ge=20.0, le=1e9)
    """Transients with more than this SNR within a second are gated; null gates nothing."""
    span: tuple[int, int] | None = None
    """The GPS start and end of the time to analyse. Unset, it is all that the strain has."""
    segments: Lists = None
    """A [list](strain.md#lists) of the only times to analyse: one file, or `{H1: file, ...}`."""
    vetoes: Lists = None
    """Likewise, of times in which nothing counts, though they are filtered."""
    gates: Lists = None
    """Likewise, of glitches to remove besides those that `gate_snr` finds."""

    @field_validator("span")
    @classmethod
    def _check_span(cls, span: tuple[int, int] | None) -> tuple[int, int] | None:
        if span and span[0] >= span[1]:
            raise ValueError("its start must come before its end")
        return span
