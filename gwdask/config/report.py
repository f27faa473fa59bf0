"""Settings of the report."""

from pydantic import Field

from gwdask.config.section import Section


class ReportSettings(Section):
    """Which events get a closer look."""

    pages: int | None = Field(None, ge=0, le=1000)
    """So many events get a page. Unset, the first and up to 100 with a p_astro of 0.1 or more."""
    sky_maps: int = Field(3, ge=0, le=1000)
    """With ligo.skymap installed, so many likely events get a map. Each takes about a minute."""
