"""Finding and downloading GWOSC's strain. Each file is kept in the cache folder."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import h5py
import lal
import requests
from filelock import FileLock
from gwosc import api, locate, timeline
from gwosc.api import v2
from tenacity import RetryError

from gwdask.config.section import DETECTORS
from gwdask.errors import InputError, ResourceError
from gwdask.io.files import read_json, write_json
from gwdask.io.paths import cache_folder
from gwdask.strain.layout import Span

Time = int | float | str | datetime
"""GPS seconds, or a date and time. Without a zone it is UTC."""

EVENT_SECONDS = 4096
_FILE_SECONDS, _LONGEST_SPAN = 4096, 3 * 366 * 86_400
_EVENT = re.compile(r"[A-Za-z]{0,4}\d{6}[\w.@-]*")
_FILE = re.compile(r"[A-Z]-([A-Z]\d)_\w+-(\d+)-(\d+)\.hdf5")
_ATTEMPTS, _PAUSE, _TIMEOUT = 6, 1.0, 60


@dataclass(frozen=True)
class Order:
    """What to download."""

    span: Span
    urls: list[str]

    def spans(self) -> dict[str, list[Span]]:
        """By detector, the part of the `span` that its files cover."""
        spans: dict[str, list[Span]] = {}
        for name, start, end in sorted(map(_described, self.urls)):
            spans.setdefault(name, []).append((max(start, self.span[0]), min(end, self.span[1])))
        return spans


def gps_of(moment: Time) -> int:
    """In whole seconds."""
    if not isinstance(moment, datetime):
        with suppress(ValueError):
            if 7e8 < float(moment) < 2**31:
                return int(float(moment))
        # Other orders of day and month are ambiguous.
        if not re.match(r"\d{4}-\d\d-\d\d", text := str(moment).strip()):
            raise InputError(f"{moment} is neither a GPS time nor a date like 2019-04-01T12:00.")
        try:
            moment = datetime.fromisoformat(text.removesuffix("UTC").strip())
        except ValueError as error:
            raise InputError(f"{text} is not a date: {error}.") from None
    if not 2002 <= moment.year <= 2047:
        raise InputError(f"There are no data of the year {moment.year}.")
    return int(lal.UTCToGPS(moment.replace(tzinfo=moment.tzinfo or UTC).utctimetuple()))


def order_for(
    event: str | None, span: tuple[Time, Time] | None, seconds: int | None = None
) -> Order:
    """The files round an `event`, or of a `span`. Without a network, those of the last time."""
    if event is not None and span is not None:
        raise InputError("Give either an event or a span, not both.")
    if event is not None and not _EVENT.fullmatch(event := event.strip()):
        raise InputError(f"{event!r} is not the name of an event, such as GW150914.")
    times = span and (gps_of(span[0]), gps_of(span[1]))
    length = times[1] - times[0] if times else EVENT_SECONDS if seconds is None else seconds
    if not 0 < length <= _LONGEST_SPAN:
        raise InputError("The time to fetch must last from a second to three years.")
    name = sha256(json.dumps([_host(), event, times, length]).encode()).hexdigest()[:16]
    saved = _folder() / "orders" / f"{name}.json"
    try:
        with _asking():
            order = _of_span(times) if times else _of_event(str(event), length)
            _note_events(order.span)
    except ResourceError:
        if not saved.exists():
            raise
        (start, end), urls = read_json(saved)
        return Order((start, end), urls)
    if not order.urls:
        raise InputError(f"GWOSC has no strain of GPS {order.span[0]}-{order.span[1]}.")
    write_json(saved, [order.span, order.urls])
    return order


def catalogued_events() -> dict[str, float]:
    """The names and GPS times of those in all the time that this user has fetched."""
    events: dict[str, float] = {}
    for path in sorted(_folder().glob("events/[!.]*.json")):
        with suppress(ValueError):
            events |= read_json(path)
    return events


def cached_path(url: str) -> Path:
    """Where its file lies once it is whole."""
    return _folder() / _name(url)


def download(url: str) -> None:
    """Fetch what is missing of it. Another process that wants the same file is waited for."""
    part = (path := cached_path(url)).with_suffix(".part")
    with FileLock(path.with_suffix(".lock")):
        attempts = 0
        while not path.exists():
            before = part.stat().st_size if part.exists() else 0
            try:
                _continue(url, part, before)
                part.replace(path)
            except requests.RequestException as error:
                status = getattr(error.response, "status_code", 500)
                # An attempt that brought something does not count.
                attempts = 1 + attempts * (not part.exists() or part.stat().st_size <= before)
                if attempts >= _ATTEMPTS or status not in v2.TRANSIENT_ERROR_CODES:
                    raise ResourceError(f"Cannot download {url}: {_cause(error)}.") from error
                time.sleep(_PAUSE * 2 ** (attempts - 1))


def _continue(url: str, part: Path, start: int) -> None:
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as reply:
        # This one means that nothing is left.
        if reply.status_code != requests.codes.range_not_satisfiable:
            reply.raise_for_status()
            with part.open("ab" if reply.status_code == requests.codes.partial else "wb") as file:
                file.writelines(reply.iter_content(2**16))
    try:
        h5py.File(part, "r").close()
    except OSError:
        part.unlink(missing_ok=True)
        raise requests.ConnectionError("it is not a whole HDF5 file") from None


def _of_span(span: Span) -> Order:
    """Other calls of the client fail at the first gap."""
    found: dict[tuple[str, int], str] = {}
    for detector in DETECTORS:
        for url in locate.get_run_urls(
            None, detector, span[0] - _FILE_SECONDS, span[1], host=_host()
        ):
            name, start, end = _described(url)
            # Of two releases of the same time, the later name.
            if start < span[1] and end > span[0]:
                found[name, start] = max(found.get((name, start), url), url, key=_name)
    return Order(span, [found[key] for key in sorted(found)])


def _of_event(name: str, seconds: int) -> Order:
    name = re.sub(r"^[a-z]+", lambda prefix: prefix[0].upper(), name)
    try:
        gps = int(v2.fetch_event_version(name, host=_host())["gps"])
    except requests.HTTPError as error:
        if error.response is not None and error.response.status_code == requests.codes.not_found:
            raise InputError(f"GWOSC has no event {name}.") from None
        raise
    order = _of_span((gps - seconds // 2, gps - seconds // 2 + seconds))
    urls = order.urls
    # Some events fell outside the time of a bulk release, and have files of their own.
    files = v2.fetch_event_strain_data(name, sample_rate=4096, duration=4096, host=_host())
    for url in (file["download_url"] for file in files):
        detector, start, end = _described(url)
        near = [
            other
            for other in urls
            for own in [_described(other)]
            if own[0] == detector and own[1] < end and own[2] > start
        ]
        if detector in DETECTORS and not (near and _is_released(detector, gps)):
            urls = [*(other for other in urls if other not in near), url]
    return Order(order.span, urls)


def _is_released(detector: str, gps: int) -> bool:
    """In bulk. A file that spans the time may be empty there."""
    segments = timeline.get_segments(f"{detector}_DATA", gps, gps + 1, host=_host())
    return any(start <= gps < end for start, end in segments)


def _note_events(span: Span) -> None:
    versions = v2.fetch_event_versions(segment=span, host=_host())
    events = {own["name"]: float(own["gps"]) for own in versions if _EVENT.fullmatch(own["name"])}
    write_json(_folder() / "events" / f"{span[0]}-{span[1]}.json", events)


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, RetryError) as error:
        raise ResourceError(
            f"Cannot ask GWOSC at {_host()}: {_cause(error)}. Without a network here, use "
            "`gwdask fetch` elsewhere and give its store as --strain."
        ) from error


def _cause(error: Exception) -> str:
    response: Any = getattr(error, "response", None)
    if response is not None:
        return f"{response.status_code} {response.reason}"
    plain = len(error.args) == 1 and isinstance(error.args[0], str)
    return str(error) if plain else "it does not answer, or keeps breaking off"


def _name(url: str) -> str:
    if not _FILE.fullmatch(name := urlparse(url).path.rpartition("/")[2]):
        raise ResourceError(f"GWOSC lists a file whose name is not of strain: {name[:80]!r}.")
    return name


def _described(url: str) -> tuple[str, int, int]:
    ((detector, start, seconds),) = _FILE.findall(_name(url))
    return detector, int(start), int(start) + int(seconds)


def _host() -> str:
    return os.environ.get("GWOSC_SERVER_URL") or str(api.DEFAULT_URL)


def _folder() -> Path:
    return cache_folder() / "gwosc"
