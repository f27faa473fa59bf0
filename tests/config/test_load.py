"""Configurations as people write them."""

from pathlib import Path

import pytest

from gwdask import InputError, load_config
from gwdask.config.load import parse_changes
from gwdask.io.paths import PRESETS

TEXT = "preset: nsbh  # 1 M☉ and up\ninspiral:\n  f_low: 25\nsimulation:\n  duration: 1000\n"
MEANT = {"inspiral.f_low": 25, "simulation.duration": 1000}


def load(folder, content):
    path = folder / "my settings.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path)


def changed(*assignments):
    return load_config("demo", parse_changes(assignments))


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_loads_and_so_does_its_dump(name):
    config = load_config(name.upper())
    assert config == load_config(config) == load_config(config.model_dump(mode="json"))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace(": ", ":\t").replace("25", "25\t"),
        TEXT.replace("1000", "1e3"),
        TEXT.replace("1000", "1_000"),
        TEXT.replace("25", "025"),
        TEXT.replace("25", "'25'"),
        TEXT.replace("inspiral:\n  ", "inspiral."),
        TEXT.replace("25", "25\n  bank:\n  #  seed: 1\n  approximant: taylorf2"),
        f"---\n{TEXT}  signals:\nbackground:\n...\n",
        f"{TEXT}  sample_rate: '2048'\nsearches: inspiral\n",
    ],
)
def test_one_meaning_in_many_spellings(tmp_path, content):
    assert load(tmp_path, content) == load_config("nsbh", MEANT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no settings"),
        ("- bbh", "holds no settings"),
        (b"\x89HDF\r\n\x1a\n\0", "is not YAML"),
        ("# 20 µs\npreset: bbh".encode("cp1252"), "not saved as UTF-8"),
        (TEXT.replace("  f_low", "\tf_low"), r"\(line 3\): indent with spaces, not tabs"),
        (TEXT + "inspiral: {}", r"\(line 6\): inspiral is given twice"),
        (TEXT.replace("f_low: ", "f_low:"), "Invalid inspiral .* key: value"),
        (TEXT.replace("  f_low", "f_low"), "Did you mean inspiral.f_low"),
        ("preset: bhh", "Did you mean bbh"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)


def test_changes_apply_in_order_and_keep_their_neighbours():
    config = changed(
        "inspiral.f_low=30",
        "inspiral={f_low: 22, bank: {seed: 4}}",
        " inspiral.f_low = 2.4e1 ",
        "conditioning.gate_snr=None",
        "simulation.detectors={v1: virgo_o3}",
        "simulation.signals.1.snr=5",
    )
    assert config.inspiral.f_low == 24
    assert (config.inspiral.bank.seed, config.inspiral.bank.min_mass2) == (4, 12)
    assert config.conditioning.gate_snr is None
    assert config.simulation.detectors == {"V1": "virgo_o3"}
    assert [signal.snr for signal in config.simulation.signals] == [24, 5, 11, 9.5]


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("inspiral.f_low", "KEY=VALUE"),
        ("inspiral.bank=", "KEY=VALUE"),
        ("inspiral.f_low=[1", "not valid YAML"),
        ("inspiral.snr_treshold=5", r"Did you mean inspiral.snr_threshold\?"),
        ("inspirl.f_low=25", r"Did you mean inspiral\?"),
        ("years=5", r"Did you mean background.years\?"),
        ("preset=bbh", "not a setting"),
        ("inspiral.f_low=-3", r"inspiral.f_low \(-3\).* greater than or equal to 5"),
        ("inspiral.f_low=25,5", "inspiral.f_low .* number"),
        ("inspiral.f_low=.nan", "inspiral.f_low"),
        ("inspiral.cluster_window=yes", "not a switch"),
        ("background.years=1e400", "background.years .* finite"),
        ("simulation.duration=1e30", "simulation.duration"),
        ("simulation.seed=" + "9" * 5000, "simulation.seed"),
        ("simulation.detectors=[H1, L1]", "name: value"),
        ("simulation.signals.4.snr=5", "has no 4"),
        ("searches=[]", "not be empty"),
        ("searches=[nothing]", "should be 'inspiral'"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_change_is_explained_in_one_line(assignment, cause):
    with pytest.raises(InputError, match=cause) as error:
        changed(assignment)
    assert len(str(error.value).splitlines()) == 1
    assert len(str(error.value)) < 250


def test_paths_in_a_file_start_from_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert load(tmp_path, "inspiral: {bank: a b/c.hdf}").inspiral.bank == tmp_path / "a b/c.hdf"
    assert load(tmp_path, "inspiral.bank: ~/c.hdf").inspiral.bank == tmp_path / "home/c.hdf"
    config = load(
        tmp_path, "inspiral.bank.noise_curve: a.txt\nsimulation.detectors: {H1: a.txt, K1: kagra}"
    )
    assert config.inspiral.bank.noise_curve == str(tmp_path / "a.txt")
    assert config.simulation.detectors == {"H1": str(tmp_path / "a.txt"), "K1": "kagra"}


def test_paths_in_changes_start_from_the_working_folder():
    assert changed("inspiral.bank=~old.hdf").inspiral.bank == Path.cwd() / "~old.hdf"
    with pytest.raises(InputError, match="has no setting seed"):
        changed("inspiral.bank=c.hdf", "inspiral.bank.seed=1")


def test_files_of_injections_and_models_are_found_from_the_configurations_folder(tmp_path):
    text = "preset: nsbh-paper\ninjections: [nsbh, sets/mine.hdf]\nforest: {model: old/forest.npz}"
    config = load(tmp_path, text)
    assert config.injections[1] == tmp_path / "sets/mine.hdf"
    assert config.forest.model == tmp_path / "old/forest.npz"
    assert (config.inspiral.approximant, config.simulation.duration) == ("TaylorF2", 1_000_000)


def test_a_population_that_was_only_named_can_be_changed():
    (population,) = load_config("nsbh", {"injections.0.count": 77}).injections
    assert (population.approximant, population.count) == ("SpinTaylorT5", 77)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("inspiral: &a {prior: *a}", "nested over 20 deep"),
        ("- &a0 [1]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "values"),
    ],
)
def test_a_short_file_that_stands_for_a_huge_one_is_refused(tmp_path, text, cause):
    (path := tmp_path / "huge.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(path)
