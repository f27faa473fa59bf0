"""The `gwdask` command. Each subcommand is one call of `gwdask.api`."""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import gwdask
from gwdask.errors import RESUMABLE, InputError, ResourceError
from gwdask.io.paths import PRESETS

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_Config = Annotated[str, typer.Argument(help=f"A YAML file, or a preset: {', '.join(PRESETS)}.")]
_Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting: a dotted key, a YAML value."
    ),
]
_Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local worker processes. Default: one a core.")
]
_Cluster = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Start workers on SLURM, HTCondor, PBS or Kubernetes."),
]
_Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use a Dask cluster that is running.")
]
_Channels = Annotated[
    list[str] | None,
    typer.Option("--channel", metavar="NAME", help="The one to read in a detector; repeatable."),
]
_Run = Annotated[str, typer.Argument(help="A run folder.")]
_Store = Annotated[str, typer.Option(metavar="STORE", help="The folder of the new strain store.")]
_ChunkSeconds = Annotated[
    int | None, typer.Option(metavar="N", help="The seconds of strain in one chunk of the store.")
]


def _settings(changes: list[str] | None, channels: list[str] | None = None) -> dict[str, Any]:
    from gwdask.config.load import parse_changes

    return parse_changes(changes or []) | ({"channels": channels} if channels else {})


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gwdask {version('gwdask')}")
        raise typer.Exit


@app.callback()
def _overview(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Search LIGO, Virgo and KAGRA strain for mergers."""


@app.command(context_settings={"allow_extra_args": True})
def run(
    context: typer.Context,
    config: _Config,
    strain: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="A store, file or folder; repeatable. Default: simulate."
        ),
    ] = None,
    out: Annotated[str, typer.Option(metavar="DIR", help="The run folder.")] = "run",
    event: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fetch GWOSC's strain round this event.")
    ] = None,
    span: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="START END", help="Fetch GWOSC's strain of these GPS times or dates."),
    ] = None,
    channels: _Channels = None,
    changes: _Changes = None,
    workers: _Workers = None,
    cluster: _Cluster = None,
    scheduler: _Scheduler = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Look for no events until `gwdask unblind`.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only tell what it would take, and give.")
    ] = False,
) -> None:
    """Search strain, and write candidates and a report. Run it again to resume."""
    # The shell makes these of --strain *.hdf5.
    if context.args and not strain:
        raise InputError(f"Put --strain before {context.args[0]}, if that is strain.")
    strain = [*(strain or []), *context.args]
    options: dict[str, Any] = {"event": event, "span": span, "workers": workers, "cluster": cluster}
    options["settings"] = _settings(changes, channels) | ({"blind": True} if blind else {})
    if dry_run:
        from gwdask.cli.text import describe_estimate

        print(describe_estimate(gwdask.plan(config, strain or None, **options)))
        return
    _show(gwdask.run(config, strain or None, out, scheduler=scheduler, **options))


@app.command()
def unblind(
    run: _Run, workers: _Workers = None, cluster: _Cluster = None, scheduler: _Scheduler = None
) -> None:
    """Search a blind run for events, and record that it was opened."""
    _show(gwdask.unblind(run, workers=workers, cluster=cluster, scheduler=scheduler))


def _show(result: gwdask.Run) -> None:
    print(result.describe())
    print(f"Report: {result.report}")


@app.command()
def status(run: _Run) -> None:
    """Tell where a run stands."""
    from gwdask.cli.text import describe_status

    print(describe_status(gwdask.status(run)))


@app.command()
def clean(
    run: _Run,
    triggers: Annotated[
        bool, typer.Option("--triggers", help="Also the tables of triggers and background events.")
    ] = False,
) -> None:
    """Delete what a finished run can compute again. Its results stay."""
    from gwdask.cli.text import size

    print(f"Freed {size(gwdask.clean(run, triggers=triggers))}.")


@app.command()
def ingest(
    paths: Annotated[list[str], typer.Argument(help="Files, folders, LAL caches or stores.")],
    out: _Store,
    channels: _Channels = None,
    chunk_seconds: _ChunkSeconds = None,
    workers: _Workers = None,
    cluster: _Cluster = None,
    scheduler: _Scheduler = None,
) -> None:
    """Copy strain from HDF5, GWF or text files into one strain store."""
    store = gwdask.ingest(
        paths,
        out,
        channels=channels or (),
        chunk_seconds=chunk_seconds,
        workers=workers,
        cluster=cluster,
        scheduler=scheduler,
    )
    print(f"Strain of {', '.join(store.detectors)}: {store.path}")


@app.command()
def fetch(
    what: Annotated[
        list[str],
        typer.Argument(metavar="EVENT | START END", help="A name; or GPS times or dates."),
    ],
    out: _Store,
    seconds: Annotated[
        int | None, typer.Option(metavar="N", help="So many round an event. Default: 4096.")
    ] = None,
    workers: _Workers = None,
) -> None:
    """Download GWOSC's strain and data-quality masks into a strain store."""
    if len(what) > 2:
        raise InputError("Give an event, or a start and an end, such as 2019-04-01T12:00.")
    wanted = (what[0], what[1]) if what[1:] else what[0]
    store = gwdask.fetch(wanted, out, seconds=seconds, workers=workers)
    print(f"Strain of {', '.join(store.detectors)}: {store.path}")


@app.command()
def init(
    preset: Annotated[str, typer.Argument(help=f"One of {', '.join(PRESETS)}.")],
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Default: PRESET.yaml.")] = None,
) -> None:
    """Write a configuration to edit, with every setting explained."""
    print(gwdask.init(preset, out))


@app.command()
def explain(
    run: _Run,
    gps: Annotated[str, typer.Argument(help="The GPS time to look at, or an event's name.")],
    window: Annotated[float, typer.Option(metavar="SECONDS", help="On each side of it.")] = 0.5,
) -> None:
    """Show the triggers, gates and vetoes of one time, and why it is or is not an event."""
    print(gwdask.explain(run, gps, window=window))


@app.command()
def simulate(
    config: _Config,
    out: _Store,
    changes: _Changes = None,
    chunk_seconds: _ChunkSeconds = None,
    workers: _Workers = None,
    cluster: _Cluster = None,
    scheduler: _Scheduler = None,
) -> None:
    """Write simulated or recoloured noise, with signals in it, to a strain store."""
    store = gwdask.simulate(
        config,
        out,
        settings=_settings(changes),
        chunk_seconds=chunk_seconds,
        workers=workers,
        cluster=cluster,
        scheduler=scheduler,
    )
    print(f"Simulated strain of {', '.join(store.detectors)}: {store.path}")


@app.command()
def bank(
    config: _Config,
    out: Annotated[str, typer.Option(metavar="FILE", help="The bank, in PyCBC's HDF5 format.")],
    changes: _Changes = None,
    workers: _Workers = None,
    cluster: _Cluster = None,
    scheduler: _Scheduler = None,
) -> None:
    """Place a template bank, and verify it with random signals."""
    path = gwdask.bank(
        config,
        out,
        settings=_settings(changes),
        workers=workers,
        cluster=cluster,
        scheduler=scheduler,
    )
    print(f"Bank: {path}")


@app.command()
def scan(
    path: Annotated[str, typer.Argument(help="A store, a file or a folder of files.")],
    gps: Annotated[float, typer.Argument(help="The GPS time to look at.")],
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="PNG, PDF or SVG. Default: scan-GPS.png.")
    ] = None,
    duration: Annotated[
        list[float] | None,
        typer.Option(metavar="SECONDS", help="A panel's span; repeatable. Default: 0.5, 2 and 8."),
    ] = None,
    channels: _Channels = None,
    changes: _Changes = None,
) -> None:
    """Draw the Q-scan of one time in every detector."""
    print(
        gwdask.scan(
            path, gps, out, durations=duration or None, settings=_settings(changes, channels)
        )
    )


@app.command()
def compare(
    first: _Run,
    second: _Run,
    far: Annotated[
        list[float] | None,
        typer.Option(metavar="RATE", help="False alarms a year; repeatable. Default: 12 and 1."),
    ] = None,
) -> None:
    """Give the first run's sensitivity over the second's, on the same injections."""
    table = gwdask.compare(first, second, fars=far or None)
    from gwdask.report.text import describe_comparison

    print(describe_comparison(table.to_dict("records")))


@app.command()
def export(
    run: _Run,
    format: Annotated[
        str,
        typer.Option(metavar="NAME", help="coinc, pycbc-triggers, pycbc-bank, omicron or mlgwsc."),
    ],
    out: Annotated[str, typer.Option(metavar="FILE", help="The file to write.")],
    event: Annotated[
        str | None, typer.Option(metavar="NAME", help="For coinc. Default: the first.")
    ] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="For triggers.")] = None,
) -> None:
    """Write a run's results in another program's format."""
    print(gwdask.export(run, format, out, event=event, detector=detector))


@app.command()
def rank(
    triggers: Annotated[list[str], typer.Argument(help="PyCBC's HDF5 files of triggers.")],
    bank: Annotated[str, typer.Option(metavar="FILE", help="The bank that made them.")],
    omicron: Annotated[list[str], typer.Option(metavar="FILE", help="Its triggers; repeatable.")],
    model: Annotated[str, typer.Option(metavar="FILE", help="A run's inspiral/forest.npz.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="A new .csv or .parquet file.")],
) -> None:
    """Score triggers that PyCBC and Omicron have made, with a saved forest."""
    table = gwdask.rank(triggers, bank=bank, omicron=omicron, model=model, out=out)
    print(f"{len(table):,} triggers, best first: {out}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status, which is 2 if the input is at fault."""
    # Searching the libraries' objects for garbage would take seconds, as they load and at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(args=argv, prog_name="gwdask")
    except SystemExit as end:
        # Typer turns Ctrl-C into this status.
        if end.code == _INTERRUPTED:
            return _fail(_INTERRUPTED, f"Interrupted. {RESUMABLE}")
        return int(end.code or 0)
    except InputError as error:
        return _fail(2, error)
    except (ResourceError, OSError) as error:
        return _fail(1, error)
    return 0


def _fail(status: int, message: object) -> int:
    print(f"gwdask: {message}", file=sys.stderr)
    return status
