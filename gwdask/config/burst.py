"""Settings of the coherent search."""

from typing import Literal

from pydantic import Field

from gwdask.config.section import Section


class BurstSettings(Section):
    """The search that needs no templates."""

    configuration: Literal["bbh", "imbh"] = "bbh"
    """Chooses the resolutions, the pattern of pixels, the threshold and the vetoes."""
    threshold: float | None = Field(None, ge=4.5, le=1000)
    """The least `rho` of an event. Unset, it is 5.5 for `bbh` and 5 for `imbh`."""
    f_low: float = Field(16.0, ge=8, le=100)
    """The lowest frequency, in hertz. The highest is 512."""
    folds: Literal[1, 2] | None = None
    """Lags stay within a fold of time, so two give half the background. Unset, there are two if
    the detectors share 10,000 s."""
    standard_years: float = Field(10.0, gt=0, le=1e6)
    """The background that keeps every event. Further lags keep only those that are louder than
    two a year of these."""
    ranking: Literal["vetoes"] | None = None
    """The ranking statistic. `vetoes` is `eta1`, of the events that pass the standard vetoes."""
