"""From a preset's name or a YAML file, and changes to it, to a valid configuration."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gwdask.config.keys import dotted_keys, explain, suggest
from gwdask.config.run import Config
from gwdask.config.section import PSD, Section, as_list
from gwdask.config.syntax import parse_yaml, read_settings
from gwdask.errors import InputError
from gwdask.io.paths import PRESETS, full_path

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Config
"""A preset's name, the path of a YAML file, what such a file holds, or a configuration."""

# These map names to values, so a new value replaces the old instead of adding to it.
_REPLACED_WHOLE = {"detectors", "known_events"}
_PATHS = ("inspiral.bank", "simulation.recolour", "inspiral.model", "forest.model", "burst.model")
_LISTS = ("conditioning.segments", "conditioning.vetoes", "conditioning.gates")
_SECTIONS = {
    key.rpartition(".")[2]
    for key, field in dotted_keys().items()
    if isinstance(field.default, Section)
}


def load_config(source: ConfigSource, changes: Mapping[str, Any] | None = None) -> Config:
    """The configuration that `source` gives, with `changes` by dotted key applied in order."""
    if isinstance(source, Config):
        settings = source.model_dump()
    elif isinstance(source, Mapping):
        settings = _on_preset(source)
    else:
        path = _locate(source)
        settings = _with_paths_from(path.parent, _on_preset(read_settings(path, "preset: bbh")))
    for key, value in (changes or {}).items():
        if key == "preset":
            raise InputError("The preset is not a setting: give its name in place of a file's.")
        settings = _change(settings, key, value)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def portable(config: Config) -> Config:
    """The same, for a command in another working folder."""
    return load_config(_with_paths_from(Path.cwd(), config.model_dump(mode="json")))


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Changes by dotted key, from texts of the form KEY=VALUE, where the value is YAML."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, _, value = (part.strip() for part in assignment.partition("="))
        if not (key and value):
            raise InputError(f"--set takes KEY=VALUE, as in inspiral.f_low=25, not {assignment!r}.")
        changes.pop(key, None)
        changes[key] = parse_yaml(os.fsencode(value), f"The value of {key}")
    return changes


def _locate(source: str | os.PathLike[str]) -> Path:
    path = full_path(source)
    if str(source).lower() in PRESETS and not path.is_file():
        return PRESETS[str(source).lower()]
    if not path.is_file():
        raise InputError(
            f"{source} is neither a file nor a preset ({', '.join(PRESETS)})."
            + suggest(str(source), PRESETS)
        )
    return path


def _with_paths_from(folder: Path, settings: Mapping[str, Any], key: str = "") -> dict[str, Any]:
    """The settings with relative paths taken from `folder`, wherever the command is run."""
    found = dict(settings)
    for name, value in settings.items():
        inner = f"{key}{name}"
        if inner in ("injections", "injections.waveforms") and isinstance(value, str | list):
            found[name] = [_with_path_from(folder, item, inner) for item in as_list(value)]
        elif inner == "inspiral.bank" and isinstance(value, list):
            found[name] = [_with_path_from(folder, item, inner) for item in value]
        elif inner in ("inspiral.features", "inspiral.statistic") and isinstance(value, str | list):
            each = [
                str(full_path(own, folder)) if isinstance(own, str) else own
                for own in as_list(value)
            ]
            found[name] = each if isinstance(value, list) else each[0]
        elif isinstance(value, Mapping):
            found[name] = _with_paths_from(folder, value, f"{inner}.")
        elif isinstance(value, str) and value:
            is_curve = inner == "inspiral.bank.noise_curve" or key == "simulation.detectors."
            is_name = value.isidentifier() and not (folder / value).is_file()
            if is_curve and value.startswith(PSD):
                found[name] = PSD + str(full_path(value.removeprefix(PSD), folder))
            elif inner in _PATHS or inner.startswith(_LISTS) or (is_curve and not is_name):
                found[name] = str(full_path(value, folder))
    return found


def _with_path_from(folder: Path, item: Any, key: str) -> Any:
    """An item of a list: a description, a path, or among the sets of injections a name."""
    if isinstance(item, Mapping):
        return _with_paths_from(folder, item, f"{key}.")
    is_path = isinstance(item, str) and not (key == "injections" and item.isidentifier())
    return full_path(item, folder) if is_path else item


def _on_preset(settings: Mapping[str, Any]) -> dict[str, Any]:
    own = dict(settings)
    name = own.pop("preset", None)
    if name is None:
        return _merge({}, own)
    if str(name).lower() not in PRESETS:
        raise InputError(
            f"There is no preset {name} ({', '.join(PRESETS)}).{suggest(str(name), PRESETS)}"
        )
    return _merge(_on_preset(read_settings(PRESETS[name.lower()], "preset: bbh")), own)


def _merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        merged = _change(merged, str(key), value)
    return merged


def _change(settings: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    name, _, rest = key.partition(".")
    old = settings.get(name)
    inner = old if isinstance(old, Mapping) else {}
    if rest:
        if name == "bank" and isinstance(old, str | os.PathLike):
            raise InputError(f"inspiral.bank is the file {old}, so it has no setting {rest}.")
        if isinstance(old, list | tuple):
            return {**settings, name: _change_item(name, old, rest, value)}
        value = _change(inner, rest, value)
    elif isinstance(value, Mapping) and name not in _REPLACED_WHOLE:
        value = _merge(inner, value)
    elif value is None and name in _SECTIONS:
        # A heading whose lines are all commented out.
        value = inner if old is None else old
    elif value is None and name == "signals":
        value = []
    return {**settings, name: value}


def _change_item(name: str, items: Sequence[Any], key: str, value: Any) -> list[Any]:
    numbered = {str(number): item for number, item in enumerate(items)}
    number, _, rest = key.partition(".")
    if number not in numbered:
        raise InputError(f"{name} is a list of {len(items)}, numbered from 0: it has no {number}.")
    if rest and name == "injections" and isinstance(numbered[number], str):
        numbered[number] = {"name": numbered[number]}
    return list(_change(numbered, key, value).values())
