"""Every table in a run folder, declared once for its writer, its readers and the manual."""

from gwdask.burst.statistics import STATISTICS
from gwdask.config.section import DETECTORS
from gwdask.pipeline.storage.table import Column, Table
from gwdask.ranking import boosting
from gwdask.ranking.features import FEATURES


def _by_detector(column: str, kind: str, unit: str, meaning: str) -> list[Column]:
    return [
        Column(f"{column}_{name}", kind, unit, f"{meaning} in {name}, or null")
        for name in DETECTORS
    ]


_DETECTOR = Column("detector", "string", "", "H1, K1, L1 or V1")
_TEMPLATE = Column("template", "int32", "", "The template's row in `bank.hdf`, from 0")
_VETO = Column(
    "veto", "string", "", "The first [veto](burst.md#vetoes) that a burst fails; or empty"
)

TRIGGERS = Table(
    "inspiral/triggers",
    1,
    "The peaks of each template's SNR, before clustering over the bank.",
    (
        _DETECTOR,
        Column("gps", "float64", "s", "The time of merger, as the waveform model counts it"),
        _TEMPLATE,
        Column("snr", "float32", "", "The modulus of the complex SNR"),
        Column("phase", "float32", "rad", "The argument of the complex SNR"),
        Column("reduced_chisq", "float32", "", "The 16-bin chi-squared over its 30 degrees"),
        Column("reweighted_snr", "float32", "", "The SNR, lowered where the chi-squared is high"),
        Column("sigma", "float32", "Mpc", "Where the template, optimally placed, has an SNR of 1"),
        Column("sg_chisq", "float32", "", "The sine-Gaussian test's value; 1 where it is not made"),
        Column("psd_variation", "float32", "", "PyCBC's measure of the noise in the last 8 s"),
        Column("drift", "float32", "", "The SNR's variance in the 16 s round it"),
    ),
)

CLUSTERED_TRIGGERS = Table(
    "inspiral/clustered",
    1,
    "With `inspiral.cluster_window`: the triggers with the bank's highest SNR in that window.",
    TRIGGERS.columns,
)

SCORED_TRIGGERS = Table(
    "inspiral/scored",
    1,
    "What coincidence pairs: the triggers and their quiet partners, with their scores.",
    (
        *TRIGGERS.only("detector", "gps", "template", "snr", "phase", "reweighted_snr", "sigma"),
        Column("role", "int8", "", "0 for a quiet partner, 2 for a seed, and otherwise 1"),
        Column("score", "float32", "", "Its part of a coincidence's [rank](ranking.md)"),
    ),
)

Q_TRIGGERS = Table(
    "qtransform/triggers",
    1,
    "Clusters of loud tiles of the Q-transform. The peak is the tile of the highest SNR.",
    (
        _DETECTOR,
        Column("gps", "float64", "s", "The peak's central time"),
        Column("frequency", "float32", "Hz", "The peak's central frequency"),
        Column("q", "float32", "", "The peak's quality factor"),
        Column("snr", "float32", "", "The peak's, on the scale of a matched filter's"),
        Column("start", "float64", "s", "The GPS time at which the earliest tile starts"),
        Column("end", "float64", "s", "The GPS time at which the latest tile ends"),
        Column("f_start", "float32", "Hz", "Where the lowest tile starts"),
        Column("f_end", "float32", "Hz", "Where the highest tile ends"),
        Column("tiles", "int32", "", "The number of tiles above the threshold"),
    ),
)

CANDIDATES = Table(
    "candidates.parquet",
    1,
    "One row for each event and search, most significant first. `candidates.csv` holds the same. "
    "A burst has no template.",
    (
        Column(
            "search", "string", "", "`inspiral`, `burst`, or with both configurations `burst-imbh`"
        ),
        Column("gps", "float64", "s", "When the template peaks, or a burst's centre"),
        Column("detectors", "string", "", "Those that saw it, such as `H1,L1`"),
        Column("single_detector", "bool", "", "Whether it is a loud trigger without a partner"),
        Column("snr", "float64", "", "The detectors' SNRs in quadrature; for `burst`, `eta0`"),
        *_by_detector("snr", "float64", "", "The SNR"),
        Column(
            "chirp_mass", "float64", "solar masses", "The template's, or that of a burst's track"
        ),
        Column("rank", "float64", "", "The ranking statistic"),
        Column("far", "float64", "1/year", "The false-alarm rate"),
        Column("far_is_limit", "bool", "", "Whether no background is as loud: `far` is a bound"),
        Column(
            "far_exclusive", "float64", "1/year", "Without its own and likely signals' triggers"
        ),
        _TEMPLATE,
        Column("mass1", "float64", "solar masses", "The template's, in the detector frame"),
        Column("mass2", "float64", "solar masses", "The template's, in the detector frame"),
        Column("spin1z", "float64", "", "The template's"),
        Column("spin2z", "float64", "", "The template's"),
        Column("f_start", "float64", "Hz", "Where the template starts"),
        _VETO,
        Column("simulated", "bool", "", "Whether the strain was simulated"),
    ),
)

EVENTS = Table(
    "events.parquet",
    1,
    "The [one list](events.md) of all searches, most significant first. `events.csv` holds the "
    "same. Times and masses are a template's if there is one; the rest is the best candidate's.",
    (
        Column("name", "string", "", "GWYYMMDD_HHMMSS, in UTC"),
        Column("known_as", "string", "", "Its name at GWOSC, if this user has fetched its time"),
        *CANDIDATES.only("gps"),
        Column("far", "float64", "1/year", "The inclusive false-alarm rate, of all the searches"),
        *CANDIDATES.only("far_is_limit", "far_exclusive"),
        Column("p_astro", "float64", "", "The probability that it is a signal"),
        Column("flags", "string", "", "[Doubts about the data](events.md#flags), or empty"),
        Column("searches", "string", "", "All that have it in this list"),
        *CANDIDATES.only("search", "detectors", "single_detector", "snr"),
        *CANDIDATES.only(*(f"snr_{name}" for name in DETECTORS)),
        *CANDIDATES.only("chirp_mass", "mass1", "mass2", "spin1z", "spin2z", "simulated"),
    ),
)

SEGMENTS = Table(
    "segments.parquet",
    1,
    "The time that was analysed, without gaps, vetoes and gates. `segments.csv` holds the same.",
    (
        *CANDIDATES.only("search"),
        _DETECTOR,
        Column("start", "float64", "s", "The GPS time at which it starts"),
        Column("end", "float64", "s", "The GPS time at which it ends"),
    ),
)

BACKGROUND = Table(
    "background.parquet",
    1,
    "The background, which a [blind run](running.md#blind-runs) gives in place of candidates.",
    (
        *CANDIDATES.only("search", "rank"),
        Column("far", "float64", "1/year", "The false-alarm rate of a candidate of that rank"),
    ),
)

DROPPED = Table(
    "dropped.parquet",
    1,
    "The time that a detector has and the first search did not analyse.",
    (
        *SEGMENTS.only("detector", "start", "end"),
        Column("reason", "string", "", "The first that applies"),
    ),
)

SENSITIVITY = Table(
    "sensitivity.parquet",
    1,
    "The [sensitivity](events.md#sensitivity) to each set of injections. `sensitivity.csv` holds "
    "the same. Volumes are null for a set without weights.",
    (
        Column("set", "string", "", "Of injections"),
        Column("search", "string", "", "A search, or `combined` for the list of events"),
        Column("detectors", "string", "", "Those that were live, or empty for all the time"),
        Column("lightest", "float64", "solar masses", "Where a bin of chirp mass starts, or null"),
        Column("heaviest", "float64", "solar masses", "Where it ends, in the source's frame"),
        Column("far", "float64", "1/year", "The threshold on the false-alarm rate"),
        Column("injections", "int32", "", "The number of such injections"),
        Column("found", "int32", "", "How many of them are as rare"),
        *(
            column
            for name, unit, meaning in (
                ("volume", "Mpc³", "The mean volume in which such sources are found"),
                ("volume_time", "Mpc³ years", "That times the time"),
                ("distance", "Mpc", "The radius of a sphere of that volume"),
            )
            for column in (
                Column(name, "float64", unit, meaning),
                Column(f"{name}_error", "float64", unit, "From resampling blocks of time"),
            )
        ),
    ),
)

INJECTIONS = Table(
    "injections.parquet",
    1,
    "With `injections`: one row for each injection and search, found or missed.",
    (
        Column("set", "string", "", "The population's name, or the file's without its ending"),
        Column("search", "string", "", "The search that looked for it"),
        Column("gps", "float64", "s", "The merger at the Earth's centre, as the model counts it"),
        Column("distance", "float64", "Mpc", "The luminosity distance"),
        Column("optimal_snr", "float64", "", "The detectors' in quadrature; 0 if none has data"),
        Column("weight", "float64", "Mpc³", "The volume it stands for; from a file, its own or 1"),
        Column("far", "float64", "1/year", "The false-alarm rate of its event; null if missed"),
        Column("far_is_limit", "bool", "", "Whether no background is as loud: `far` is a bound"),
        Column("far_combined", "float64", "1/year", "Its rate in the list of all searches' events"),
        Column("single_detector", "bool", "", "Whether its event is a trigger without a partner"),
        Column("rank", "float64", "", "Its event's ranking statistic, or null"),
        Column("snr", "float64", "", "Its event's network SNR, or null"),
        Column("template", "int32", "", "Its event's row in `bank.hdf`, or null"),
        Column("detectors", "string", "", "Those that were live when it arrived; may be empty"),
        Column("pass", "int32", "", "Its pass; -1 if it was too faint or had no data to analyse"),
        *_by_detector("gps", "float64", "s", "The merger"),
        *_by_detector("optimal_snr", "float64", "", "The optimal SNR"),
        *_by_detector("snr", "float64", "", "The SNR of the loudest trigger, or of the burst,"),
        Column("mass1", "float64", "solar masses", "In the detector frame"),
        Column("mass2", "float64", "solar masses", "In the detector frame"),
        Column("redshift", "float64", "", "0 unless the population or the file has one"),
        *(
            Column(f"spin{body}{axis}", "float64", "", "At `f_ref`, with z along the orbital axis")
            for body in "12"
            for axis in "xyz"
        ),
        Column("ra", "float64", "rad", "Right ascension"),
        Column("dec", "float64", "rad", "Declination"),
        Column("inclination", "float64", "rad", "Of the orbital axis to the line of sight"),
        Column("polarization", "float64", "rad", "The polarisation angle"),
        Column("phase", "float64", "rad", "The orbital phase at `f_ref`"),
        Column("approximant", "string", "", "The waveform model, or `file`"),
        Column("eccentricity", "float64", "", "At the first apastron"),
        Column("waveform", "string", "", "The path of that file, or empty"),
        Column("f_low", "float64", "Hz", "Where the signal starts"),
        Column("f_ref", "float64", "Hz", "Where the spins, the inclination and the phase hold"),
    ),
)

GATES = Table(
    "gates.parquet",
    1,
    "The very loud glitches that were removed.",
    (
        _DETECTOR,
        Column("gps", "float64", "s", "The glitch's peak"),
        Column("start", "float64", "s", "The GPS time at which the gate starts"),
        Column("end", "float64", "s", "The GPS time at which the gate ends"),
        Column("snr", "float64", "", "The glitch's loudness"),
    ),
)

SINGLES = Table(
    "inspiral/singles",
    1,
    "The triggers that the [forest](forest.md) sees, of noise and injections, with features.",
    (
        *TRIGGERS.only("detector", "gps", "template", "reduced_chisq", "reweighted_snr"),
        Column("injected", "bool", "", "Whether it is an injection's"),
        Column("injection", "int32", "", "That injection's row in `injections.parquet`, or null"),
        Column("score", "float64", "", "The forest's, from 0 to 1 and out of fold; null if none"),
        *(Column(name, "float32", *described) for name, described in FEATURES.items()),
    ),
)

DETECTIONS = Table(
    "inspiral/detections.parquet",
    1,
    "Where a [forest](forest.md#judging) was tried on injections: detections against false alarms.",
    (
        _DETECTOR,
        Column("statistic", "string", "", "`forest`, `reweighted_snr`, or another that was tried"),
        Column("alpha", "float64", "", "The share of noise triggers that pass"),
        Column("supported", "bool", "", "Whether five separate noise events lie within that share"),
        Column("detections", "float64", "", "N_d, as the mean over the repeats"),
        Column("error", "float64", "", "Its error, from resampling blocks of time"),
        Column("scatter", "float64", "", "Its standard deviation over the repeats"),
        Column("gain", "float64", "", "N_d over that of the re-weighted SNR; null if that is 0"),
        Column("gain_error", "float64", "", "Its error, from the same resamplings"),
    ),
)

_STATISTICS = [Column(name, "float32", *described) for name, described in STATISTICS.items()]

BURST_EVENTS = Table(
    "burst/events",
    1,
    "The events of the [coherent search](burst.md), in `zero-lag`, `standard` and `deep` lags. "
    "Any beyond the summary's `burst.lags` are from a run that asked for more, and do not count.",
    (
        Column("fold", "int8", "", "The fold of time that holds it in every detector"),
        Column("lag", "int32", "s", "How far each detector is turned from the one before"),
        Column("position", "float64", "s", "Where it lies on its fold's ring"),
        Column("gps", "float64", "s", "The signal's centre, in the first detector by name"),
        *_by_detector("gps", "float64", "s", "The signal's centre"),
        *_by_detector("snr", "float32", "", "The signal's SNR"),
        _VETO,
        *_STATISTICS,
    ),
)

_BURST = Column("gps", "float64", "s", "The candidate's")

BURST_PIXELS = Table(
    "burst/pixels.parquet",
    1,
    "The pixels that hold each burst candidate's signal, of all resolutions.",
    (
        _BURST,
        Column("time", "float32", "s", "The pixel's centre, from the signal's"),
        Column("frequency", "float32", "Hz", "Its centre"),
        Column("duration", "float32", "s", "Its length; its width in hertz is 1 over twice this"),
        Column("energy", "float32", "", "Its part of the `likelihood`"),
    ),
)

BURST_WAVEFORMS = Table(
    "burst/waveforms.parquet",
    1,
    "Each burst candidate's reconstructed waveforms, at 1024 Hz. Noise has unit variance.",
    (
        _BURST,
        _DETECTOR,
        Column("time", "float64", "s", "The sample's, from `gps`"),
        Column("strain", "float32", "", "The whitened data, without lines"),
        Column("signal", "float32", "", "The whitened waveform"),
    ),
)

_RANKED = (
    Column("gps", "float64", "s", "The signal's centre, in the first detector by name"),
    Column("fold", "int8", "", "The fold of time that holds it"),
    _VETO,
    Column("glitch_rate", "float32", "1/hour", "Loud seconds 4-60 s away, in the worst detector"),
    Column("sensitivity", "float32", "", "The detectors' range, over its median in the run"),
    Column("probability", "float32", "", "XGBoost's, before any penalty for blips"),
    *(
        column
        for name in ("learned", "vetoes", "retuned")
        for column in (
            Column(f"rank_{name}", "float64", "", f"Under `{name}`; null if the run lacks that"),
            Column(f"far_{name}", "float64", "1/year", "That rank's false-alarm rate"),
            Column(f"far_is_limit_{name}", "bool", "", "Whether no background is as loud"),
        )
    ),
    *_STATISTICS,
)

BURST_CANDIDATES = Table(
    "burst/candidates.parquet",
    1,
    "The burst candidates under each [ranking](boosting.md), most significant first.",
    (
        *_RANKED,
        *(
            Column(f"shift_{name}", "float32", "", "What that feature adds to the log odds")
            for name in boosting.FEATURES
        ),
    ),
)

BURST_INJECTIONS = Table(
    "burst/injections.parquet",
    1,
    "With `injections`: their bursts under each ranking. An injection may have none, or several.",
    (
        Column("set", "string", "", "The injection's"),
        Column("injection_gps", "float64", "s", "Its `gps` in `injections.parquet`"),
        *_RANKED,
    ),
)

_RANKING = Column("ranking", "string", "", "`learned`, `vetoes` or `retuned`")

BURST_BACKGROUND = Table(
    "burst/background.parquet",
    1,
    "With the learned ranking: each ranking's background, without the candidates that left it.",
    (
        _RANKING,
        Column("rank", "float64", "", "A threshold"),
        Column("events", "int64", "", "The events that reach it"),
        Column("years", "float64", "years", "The live time in which they were counted"),
        Column("far", "float64", "1/year", "The false-alarm rate"),
    ),
)

BURST_EFFICIENCY = Table(
    "burst/efficiency.parquet",
    1,
    "With the learned ranking: how many of the recovered injections each ranking detects.",
    (
        Column("set", "string", "", "Of injections"),
        Column("lightest", "float64", "solar masses", "Where a bin of total mass starts, or null"),
        Column("heaviest", "float64", "solar masses", "Where it ends, in the source's frame"),
        Column("recovered", "int32", "", "The number of those injections that gave an event"),
        _RANKING,
        Column("far", "float64", "1/year", "The threshold on the false-alarm rate"),
        Column("efficiency", "float64", "", "The share of their `weight` that is as rare"),
        Column("error", "float64", "", "Its error, from resampling blocks of time"),
        Column("gain", "float64", "", "The efficiency of `learned` over this one; null if 0"),
        Column("gain_error", "float64", "", "Its error, from the same resamplings"),
    ),
)

TABLES = (
    EVENTS,
    SEGMENTS,
    DROPPED,
    SENSITIVITY,
    CANDIDATES,
    BACKGROUND,
    INJECTIONS,
    TRIGGERS,
    CLUSTERED_TRIGGERS,
    SCORED_TRIGGERS,
    Q_TRIGGERS,
    GATES,
    SINGLES,
    DETECTIONS,
    BURST_EVENTS,
    BURST_PIXELS,
    BURST_WAVEFORMS,
    BURST_CANDIDATES,
    BURST_INJECTIONS,
    BURST_BACKGROUND,
    BURST_EFFICIENCY,
)
