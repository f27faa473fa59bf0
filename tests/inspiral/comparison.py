"""The filter stage and the plain filter on the same whitened strain, trigger by trigger."""

import numpy as np
import pandas as pd
import scipy.fft

from gwdask.config.conditioning import ConditioningSettings
from gwdask.inspiral.templates import chirp_time, fit_templates
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.inspiral.matched_filter import filter_strain
from tests.inspiral.reference_filter import reference_triggers, waveform

# Seconds read beyond a chunk and its longest template.
_MARGIN = 12


def whiten(client, store, settings, folder):
    f_low = min(settings.f_low, 20)
    return condition(client, store, ConditioningSettings(), "CBC", f_low, folder / "whitened")


def fit(bank, whitened, settings):
    chunks = whitened.chunks(whitened.detectors[0])
    f_high = max(map(whitened.f_high, whitened.detectors))
    seconds = chunks[-1][1] - chunks[0][0]
    return fit_templates(bank, settings.approximant, settings.f_low, f_high, seconds)


def signals_like(binaries, settings, times, snrs):
    """Settings of simulated mergers, one of each of `binaries`."""
    return [
        {name: float(values[row]) for name, values in vars(binaries).items()}
        | {"time": float(time), "snr": float(snr), "approximant": settings.approximant}
        | {"f_low": settings.f_low / 1.2}
        for row, (time, snr) in enumerate(zip(times, snrs, strict=True))
    ]


def fast_triggers(client, whitened, templates, approximant, threshold, folder):
    filter_strain(client, whitened, templates, approximant, threshold, folder / "triggers", True)
    return pd.read_parquet(folder / "triggers")


def plain_triggers(whitened, templates, rows, approximant, threshold):
    """The triggers of the templates `rows` that fall in live time."""
    rate, tables = whitened.sample_rate, []
    chunks = [(name, *chunk) for name in whitened.detectors for chunk in whitened.chunks(name)]
    lead = int(1.5 * chirp_time(templates.binaries, templates.f_start)[rows].max()) + _MARGIN
    longest = max(end - start for _, start, end in chunks)
    duration = scipy.fft.next_fast_len(lead + longest + _MARGIN, real=True)
    for row in rows:
        binary = [values[row] for values in vars(templates.binaries).values()]
        template = waveform(binary, approximant, templates.f_start[row], duration, rate)
        template[int(max(map(whitened.f_high, whitened.detectors)) * duration) + 1 :] = 0
        for detector, start, end in chunks:
            found = reference_triggers(
                whitened.read(detector, start - lead, start - lead + duration),
                whitened.response(detector, start, duration),
                rate, template, threshold, range(lead * rate, (lead + end - start) * rate),
            )  # fmt: skip
            table = pd.DataFrame(found, columns=["gps", "snr", "phase", "reduced_chisq"])
            table = table.assign(gps=start + table.gps / rate, detector=detector, template=row)
            live = whitened.live_segments(detector)
            tables.append(table[np.array([gps in live for gps in table.gps], bool)])
    return pd.concat(tables, ignore_index=True)


def pair_up(plain, fast, seconds=0.01):
    """Each plain trigger with the nearest fast one, whose columns end in `_fast`, or with NaN."""
    kinds = {"detector": str, "template": int}
    plain, fast = (table.astype(kinds).sort_values("gps") for table in (plain, fast))
    return pd.merge_asof(
        plain, fast.assign(gps_fast=fast.gps), on="gps", by=list(kinds), suffixes=("", "_fast"),
        direction="nearest", tolerance=seconds,
    )  # fmt: skip


def share_kept(pairs, least_snr):
    return pairs.snr_fast[pairs.snr >= least_snr].notna().mean()
