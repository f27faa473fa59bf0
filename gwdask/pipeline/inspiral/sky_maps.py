"""Where an event came from, by ligo.skymap's BAYESTAR, from the file that a user would export."""

import logging
import tempfile
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from distributed import Client

from gwdask.arrays import Columns
from gwdask.cluster.progress import say
from gwdask.errors import ResourceError
from gwdask.io.files import load_table
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral import coinc
from gwdask.pipeline.inspiral.followup import Followup
from gwdask.pipeline.storage.stage import Stage, content_key

_VERSION = 1
# Pixels of a quarter of a degree.
_ORDER, _ROWS = 8, 360


def is_installed() -> bool:
    """Whether maps can be made."""
    return bool(find_spec("ligo") and find_spec("ligo.skymap"))


def make_sky_maps(
    client: Client, followups: Mapping[int, Followup], folder: Location
) -> dict[int, Columns]:
    """What `localise` gives for each."""
    if not followups:
        return {}
    whitened = next(iter(followups.values())).whitened
    stage = Stage(
        "skymap", folder, content_key(_VERSION, whitened.stage.key, version("ligo.skymap"))
    )
    names = {row: content_key(own.description) for row, own in followups.items()}
    try:
        stage.store_tables(client, {names[row]: partial(localise, followups[row]) for row in names})
    except ResourceError as error:
        # As when the workers lack ligo.skymap. The search is worth more than its maps.
        say(f"The report has no sky maps. {error.args[0]}")
        return {}
    return {row: load_table(stage.table_path(name)) for row, name in names.items()}


def localise(followup: Followup) -> Columns:
    """The square degrees of 50 and 90 % (`areas`), and credible `levels` by declination and RA."""
    import healpy
    from ligo.skymap import bayestar, postprocess
    from ligo.skymap.io import events

    logging.getLogger("BAYESTAR").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        coinc.write(followup, path := Path(folder, "coinc.xml"), path.name)
        (event,) = events.open(str(path)).values()
        sky = bayestar.localize(event, followup.approximant, followup.candidate["f_start"])
    areas = postprocess.crossmatch(sky, contours=(0.5, 0.9)).contour_areas
    levels = postprocess.find_greedy_credible_levels(
        np.array(bayestar.rasterize(sky, _ORDER)["PROB"])
    )
    colatitude, ra = ((np.arange(count) + 0.5) * np.pi / _ROWS for count in (_ROWS, 2 * _ROWS))
    pixels = healpy.ang2pix(2**_ORDER, colatitude[::-1, None], ra, nest=True)
    return {"areas": np.array(areas), "levels": levels[pixels].astype(np.float32)}
