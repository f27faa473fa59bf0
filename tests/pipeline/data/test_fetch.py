"""Downloads, from a server on loopback that answers as the gwosc client expects."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlparse

import numpy as np
import pytest
from gwosc.api import v2

import gwdask
from gwdask import InputError, ResourceError
from gwdask.cli.main import main
from gwdask.strain import open_data
from gwdask.strain.segments import science_segments
from tests.strain.conftest import write_gwosc  # noqa: F401

T, EVENT = 1_240_000_000, 1_240_000_100
# L1 has a gap, and V1 only a file of the event's own.
BULK = {"H1": (0, 64, 128), "L1": (64, 192)}


class Archive(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlparse(self.path)
        query, name = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
        if server.down:
            self.connection.close()
        elif name in server.files:
            self.send_file(name)
        elif url.path == "/api/v2/strain-files":
            assert query["sample-rate"] == "4"
            starts = (T + own for own in BULK.get(query["detector"], ()))
            near = (own for own in starts if int(query["start"]) - 64 < own <= int(query["stop"]))
            self.send_page(
                query, [{"hdf5_url": server.url(query["detector"], own)} for own in near]
            )
        elif url.path == "/api/v2/timelines/H1_DATA/segments":
            self.send_page(query, [{"start": T, "stop": T + 192}])
        elif url.path == "/api/v2/event-versions":
            within = float(query["min-gps-time"]) <= EVENT <= float(query["max-gps-time"])
            self.send_page(query, [{"name": "GW190422_202802", "gps": EVENT + 0.1}] * within)
        elif url.path == "/api/v2/event-versions/GW190422":
            self.send_json({"name": "GW190422_202802", "gps": EVENT + 0.1})
        elif url.path == "/api/v2/event-versions/GW190422/strain-files":
            self.send_page(
                query, [{"download_url": server.url(own, T + 64)} for own in ("H1", "V1")]
            )
        else:
            self.send_error(404)

    def send_page(self, query, results):
        page = int(query.get("page", 0))
        following = (
            f"{self.server.host}{urlparse(self.path).path}?{urlencode(query | {'page': page + 1})}"
        )
        more = following if results[page + 1 :] else None
        self.send_json(
            {"results": results[page : page + 1], "num_pages": len(results), "next": more}
        )

    def send_json(self, content):
        self.reply(200, json.dumps(content).encode())

    def send_file(self, name):
        server, start = self.server, int(self.headers["Range"][6:-1])
        fault = server.faults.pop(0) if server.faults else None
        content = server.files[name][start:]
        if isinstance(fault, int):
            self.send_error(fault)
        elif fault == "page":
            self.reply(200, b"<html>Please log in</html>")
        else:
            server.sent[name] += self.reply(206, content, len(content) // 2 if fault else None)

    def reply(self, status, content, cut=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content[:cut])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def truth(client, tmp_path_factory):
    signal = {"time": 100, "mass1": 30, "mass2": 30, "snr": 25}
    curves = dict.fromkeys(("H1", "L1", "V1"), "aligo_o3")
    simulation = {"duration": 256, "sample_rate": 1024, "signals": [signal], "detectors": curves}
    return gwdask.simulate(
        {"simulation": simulation}, tmp_path_factory.mktemp("truth"), client=client
    )


@pytest.fixture
def archive(truth, write_gwosc, tmp_path, monkeypatch):  # noqa: F811
    with ThreadingHTTPServer(("127.0.0.1", 0), Archive) as server:
        server.host, server.files = f"http://127.0.0.1:{server.server_port}", {}
        server.sent, server.faults, server.down = Counter(), [], False
        server.url = lambda name, start: (
            f"{server.host}/data/{name[0]}-{name}_GWOSC_O3a_4KHZ_R1-{start}-64.hdf5"
        )
        for name, starts in (BULK | {"V1": (64,)}).items():
            for start in (T + own for own in starts):
                path = tmp_path / "served" / server.url(name, start).rpartition("/")[2]
                fails = {"CBC_CAT1": [0] * (start == T + 128)}
                write_gwosc(
                    path, truth.read(name, start, start + 64), start, detector=name, fails=fails
                )
                server.files[path.name] = path.read_bytes()
        monkeypatch.setenv("GWOSC_SERVER_URL", server.host)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("GWDASK_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(open_data, "_PAUSE", 0.001)
        monkeypatch.setattr(v2, "JSON_CACHE", {})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_span_comes_whole_across_gaps_and_faults_and_only_once(archive, truth, client, tmp_path):
    archive.faults = [503, "page", "cut", 429, "cut"]
    store = gwdask.fetch(("2019-04-22 20:26:32", T + 200), tmp_path / "a", client=client)
    assert science_segments(store, "H1", "CBC") == [(T + 10, T + 128), (T + 129, T + 192)]
    assert science_segments(store, "L1", "CBC") == [(T + 64, T + 128), (T + 192, T + 200)]
    np.testing.assert_array_equal(
        store.read("H1", T + 10, T + 192), truth.read("H1", T + 10, T + 192)
    )
    gwdask.fetch((T + 70, T + 90), tmp_path / "b", client=client)
    # The block that was under way when a connection broke comes again.
    assert all(count <= len(archive.files[name]) + 2**17 for name, count in archive.sent.items())
    assert len(archive.sent) == 5


def test_an_event_is_searched_and_labelled_and_resumes_offline(
    archive, small_search, client, tmp_path
):
    assert gwdask.plan(small_search, event="GW190422").live_seconds["H1"] == 188
    assert not archive.sent
    run = gwdask.run(small_search, out=tmp_path / "run", event="gw190422", client=client)
    first = run.events.iloc[0]
    assert (first.known_as, first.detectors) == ("GW190422_202802", "H1,L1,V1")
    assert set(run.events.known_as[1:]) <= {""}
    assert run.summary["config"]["conditioning"]["span"] == [EVENT - 2048, EVENT + 2048]
    archive.down, v2.JSON_CACHE = True, {}
    assert gwdask.run(small_search, out=run.folder, event="gw190422", client=client).events.equals(
        run.events
    )


def test_a_download_that_keeps_failing_can_be_resumed(archive, client, tmp_path):
    archive.faults = ["cut", *[500] * 6]
    with pytest.raises(ResourceError, match=r"Cannot download .*H1.*500"):
        gwdask.fetch((T, T + 60), tmp_path / "a", client=client)
    assert gwdask.fetch((T, T + 60), tmp_path / "a", client=client).detectors == ("H1",)
    ((name, count),) = archive.sent.items()
    assert count <= len(archive.files[name]) + 2**16


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("GW999999", "no event GW999999"),
        ("../runs", "not the name of an event"),
        (f"{T + 1000} {T + 2000}", "has no strain"),
        (f"{T + 10} {T}", "must last"),
        ("01/04/2019 02/04/2019", "neither a GPS time nor a date"),
        ("2019-02-30 2019-03-01", "not a date"),
    ],
)
def test_what_cannot_be_fetched_is_explained(archive, tmp_path, capsys, arguments, cause):
    assert main(["fetch", *arguments.split(), "--out", str(tmp_path / "a")]) == 2
    assert cause in capsys.readouterr().err


def test_dates_are_counted_as_astropy_counts_them():
    from astropy.time import Time

    for text in ("2015-09-14T09:50:45", "2019-04-01"):
        assert open_data.gps_of(text) == round(Time(text).gps)
    assert open_data.gps_of("2019-04-01T02:00+02:00") == open_data.gps_of("2019-04-01")
    with pytest.raises(InputError, match="either an event or a span"):
        open_data.order_for("GW150914", (T, T + 1))
