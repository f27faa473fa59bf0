"""Lists of segments, vetoes and gates, and what they do to a run."""

import numpy as np
import pytest
from igwn_segments.utils import fromsegwizard

import gwdask
from gwdask import InputError
from gwdask.pipeline.data.condition import condition
from gwdask.strain.lists import read_gates, read_segments

A, B, C, D = (1_240_000_000 + seconds for seconds in (10, 50, 70, 100))


def saved(folder, text):
    (path := folder / "my list.txt").write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        f"{A} {B}\n{C} {D}",
        f"\ufeffstart,end\r\n{C},{D}\r\n,\r\n\r\n{A}.0,{B}.0\r\n",
        f"# seg start stop duration\n0\t{A}\t{B}\t40\n1\t{C}\t{D}\t30 # late\n",
        f'"{A}";"{B}";40\n{C};{D};30\n{C};{D};30\n',
    ],
)
def test_segments_as_people_save_them(tmp_path, text):
    assert read_segments(saved(tmp_path, text)) == [(A, B), (C, D)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{A} 40", "ends before it starts"),
        ("10 50", "no GPS times"),
        (f"{A} {B} 41", "wrong duration"),
        (f"{A},5 {B},5", "no GPS times"),
        ("1.24E+09,1.24E+09", "lost its last digits"),
        (f"{A} {B}\n{C}", "Line 2"),
        (f"H1 {A} {B}", "Line 1"),
        (f"start,end\n#DIV/0!,{B}\n{C},{D}", "Line 2"),
        (f"{A},{B}\n#N/A,#N/A", "Line 2"),
        ("start;end\n1.240.000.010;1.240.000.020", "Line 2"),
        (f"<Stream>{A},0,{B},0</Stream>", "not UTF-8 text in columns"),
        ("\0".join(f"{A} {B}"), "Line 1|not UTF-8"),
    ],
)
def test_a_list_that_cannot_be_trusted(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_segments(saved(tmp_path, text))


@pytest.mark.parametrize("first", ["n/a", "#REF!", f"about {A}"])
def test_a_damaged_first_row_is_no_heading(tmp_path, first):
    with pytest.raises(InputError, match="Line 2"):
        read_gates(saved(tmp_path, f"centre,half,taper\n{first},0.5,0.25\n{B},0.5,0.25"))


def test_real_lists(real_data):
    folder = real_data / "formats/segments"
    for name in ("H1_CAT1_C01.txt", "H1_O3b_segs.txt"):
        with (folder / name).open() as file:
            assert read_segments(folder / name) == fromsegwizard(file).coalesce()
    (path,) = folder.glob("*GATES*")
    gates, (centres, halves, _) = read_gates(path), np.loadtxt(path).T
    assert all(centre in gates for centre in centres)
    assert abs(gates) == pytest.approx(2 * halves.sum(), rel=0.05)


def test_each_list_takes_its_time_and_a_gate_removes_a_signal(client, tmp_path):
    epoch, signal = 1_240_000_000, {"time": 30, "mass1": 60, "mass2": 60, "snr": 100}
    for name, text in {
        "science": f"{A - 0.5} {D + 0.5}",
        "vetoes": f"{B} {C}",
        "gates": f"{epoch + 29.75} 0.5 0.25",
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "search.yaml").write_text(
        "conditioning: {segments: science, vetoes: {h1: vetoes}, gates: {L1: gates}}"
    )
    simulation = {"simulation": {"duration": 128, "signals": [signal]}}
    config = gwdask.load_config(tmp_path / "search.yaml", simulation)
    store = gwdask.simulate(config, tmp_path / "strain", client=client)
    whitened = condition(client, store, config.conditioning, "CBC", 20, tmp_path)
    assert whitened.live_segments("H1") == [(A + 2, B), (C, D - 2)]
    assert whitened.live_segments("L1") == [(A + 2, epoch + 29.25), (epoch + 30.25, D - 2)]
    dropped = {"outside conditioning.segments": 38, "segment edge": 4}
    assert whitened.dropped("H1") == dropped | {"in conditioning.vetoes": 20}
    (tmp_path / "vetoes").write_text(f"{B} {B + 5}")
    edited = condition(client, store, config.conditioning, "CBC", 20, tmp_path)
    assert edited.live_segments("H1") == [(A + 2, B), (B + 5, D - 2)]
    loudest = {
        name: abs(whitened.read(name, epoch + 28, epoch + 32)).max() for name in ("H1", "L1")
    }
    assert loudest["L1"] < 5 < loudest["H1"]
