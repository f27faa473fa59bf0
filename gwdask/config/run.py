"""The whole configuration."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from gwdask.config.burst import BurstSettings
from gwdask.config.conditioning import ConditioningSettings
from gwdask.config.forest import ForestSettings
from gwdask.config.injections import InjectionSets
from gwdask.config.inspiral import InspiralSettings
from gwdask.config.qtransform import QTransformSettings
from gwdask.config.report import ReportSettings
from gwdask.config.section import Searches, Section, as_list
from gwdask.config.simulation import SimulationSettings


class BackgroundSettings(Section):
    """Time slides."""

    years: float = Field(1000.0, gt=0, le=1e6)
    """The background wanted. A run gets less only if the data cannot give it, and says so."""
    step: float = Field(0.1, ge=0.1, le=1000)
    """Seconds between one slide and the next, for `inspiral`. For `burst` it is 1."""


class Config(Section):
    """Every setting of a run."""

    searches: Searches = ("inspiral",)
    """The searches to run. `inspiral` is the matched filter, and `burst` the coherent search."""
    channels: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The channels to read, such as `H1:GDS-CALIB_STRAIN`, where a detector has several."""
    blind: bool = False
    """Leave zero lag [unsearched](running.md#blind-runs) until `gwdask unblind`."""
    conditioning: ConditioningSettings = ConditioningSettings()
    inspiral: InspiralSettings = InspiralSettings()
    qtransform: QTransformSettings = QTransformSettings()
    forest: ForestSettings = ForestSettings()
    burst: BurstSettings = BurstSettings()
    background: BackgroundSettings = BackgroundSettings()
    simulation: SimulationSettings = SimulationSettings()
    report: ReportSettings = ReportSettings()
    injections: InjectionSets = ()
    """Signals to add and search for: each item is a population's name (`bns`, `nsbh`, `bbh`,
    `imbh`, `eccentric`, `precessing`, `mlgwsc`), a description, or an injection file's path."""
