"""The configuration's dotted keys, and errors put in terms of them."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from gwdask.config.run import Config
from gwdask.config.section import Section

_MOST_PROBLEMS = 2


def dotted_keys(section: type[Section] = Config, prefix: str = "") -> dict[str, FieldInfo]:
    """Every key under `section`, those of sections included."""
    keys = {}
    for name, field in section.model_fields.items():
        keys[prefix + name] = field
        for inner in _sections_in(field.annotation):
            keys |= dotted_keys(inner, f"{prefix}{name}.")
    return keys


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for part in get_args(annotation):
        yield from _sections_in(part)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or nothing if none is close."""
    return "".join(f" Did you mean {it}?" for it in difflib.get_close_matches(word, choices, 1))


def explain(error: ValidationError) -> str:
    """A line for each of the first problems."""
    # A list whose items are refused is also reported as too short.
    problems = [one for one in error.errors() if not (one["type"] == "too_short" and one["input"])]
    problems.sort(key=lambda problem: problem["type"] != "extra_forbidden")
    return "\n".join(_explain_problem(dict(problem)) for problem in problems[:_MOST_PROBLEMS])


def _explain_problem(problem: dict[str, Any]) -> str:
    # Pydantic puts the branches of a union, and "[key]", among the parts of a location.
    parts = [part for part in problem["loc"] if not str(part).startswith(("<", "["))]
    key = ".".join(map(str, parts))
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting {key}.{_suggest_key([p for p in parts if isinstance(p, str)])}"
    if problem["type"] == "value_error":
        return f"Invalid {key or 'settings'}: {problem['ctx']['error']}."
    if problem["type"] == "missing":
        return f"The setting {key} is missing."
    demand = {
        "model_type": "it should hold settings, as key: value",
        "dict_type": "it should be of the form {name: value, ...}",
        "too_short": "it should not be empty",
        "path_type": "it should be a path, or hold settings",
    }.get(problem["type"], problem["msg"].replace("Input", "it").replace("Tuple", "it"))
    return f"Invalid {key} ({reprlib.repr(problem['input'])}): {demand.replace('tuple', 'list')}."


def _suggest_key(parts: list[str]) -> str:
    """Offer a key of the same section, or else one of that name in another."""
    shallow_first = sorted(("preset", *dotted_keys()), key=lambda key: key.count("."))
    keys = [key.rpartition(".") for key in shallow_first]
    section, name = ".".join(parts[:-1]), "".join(parts[-1:]).lower()
    for among in ([key for key in keys if key[0] == section], keys):
        by_name = {key[2]: "".join(key) for key in reversed(among)}
        for close in difflib.get_close_matches(name, by_name, 1, cutoff=0.7):
            return f" Did you mean {by_name[close]}?"
    return suggest(".".join(parts), map("".join, keys))
