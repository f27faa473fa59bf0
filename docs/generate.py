"""Bring the generated parts of the manual up to date: `python docs/generate.py`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import typer
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from gwdask.cli.main import app
from gwdask.config.deployment import BatchDeployment, KubernetesDeployment
from gwdask.config.keys import dotted_keys
from gwdask.config.section import Section
from gwdask.pipeline.results.summary import SUMMARY_KEYS
from gwdask.pipeline.storage.run_folder import FORMAT_VERSION
from gwdask.pipeline.storage.tables import TABLES

_MARK = "<!-- `python docs/generate.py` writes the rest of this page. -->\n"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_CLUSTERS = {"SLURM, PBS and HTCondor": BatchDeployment, "Kubernetes": KubernetesDeployment}
_KINDS = {"string": "text", "array": "list", "object": "mapping", "null": "`null`"}


def pages() -> dict[Path, str]:
    """What each page should hold."""
    folder = Path(__file__).parent
    endings = {
        folder / "commands.md": _commands(),
        folder / "configuration.md": _settings(),
        folder / "formats.md": _formats(),
    }
    return {
        path: "\n".join([path.read_text("utf-8").partition(_MARK)[0] + _MARK, *blocks])
        for path, blocks in endings.items()
    }


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(" ".join(cell.split()) for cell in row) for row in (headings, *rows)]
    lines.insert(1, " | ".join(["---"] * len(headings)))
    return "".join(f"| {line} |\n" for line in lines)


def _commands() -> Iterator[str]:
    for name, command in typer.main.get_group(app).commands.items():
        yield f"## `{name}`\n"
        yield f"{command.help}\n"
        yield _table(("Argument", "Meaning"), map(_argument, command.params))


def _argument(parameter: Any) -> tuple[str, str]:
    if parameter.param_type_name == "argument":
        typed = parameter.metavar or parameter.name.upper() + "..." * (parameter.nargs < 0)
    else:
        typed = f"{parameter.opts[0]} {parameter.metavar or ''}".strip()
    meaning = parameter.help + f" Default: {parameter.default}." * bool(parameter.default)
    required = parameter.required and parameter.param_type_name == "option"
    return "`" + typed.replace("|", "\\|") + "`" + " (required)" * required, meaning


def _settings() -> Iterator[str]:
    def section(item: tuple[str, FieldInfo]) -> str:
        return item[0].rpartition(".")[0]

    described = [item for item in dotted_keys().items() if item[1].description]
    for name, items in groupby(sorted(described, key=section), section):
        yield f"## `{name}`\n" if name else "## Top level\n"
        rows = [
            (f"`{key.rpartition('.')[2]}`", _default(field), _values(field), str(field.description))
            for key, field in items
        ]
        yield _table(("Key", "Default", "Values", "Meaning"), rows)
    for name, kind in _CLUSTERS.items():
        yield f"## {name}\n"
        yield "For the file of [`--cluster`](clusters.md). Default times are in seconds.\n"
        rows = [
            (f"`{key}`", _default(field), str(field.description))
            for key, field in kind.model_fields.items()
        ]
        yield _table(("Key", "Default", "Meaning"), rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, Section):
        return "see below"
    return (
        "`"
        + json.dumps(field.get_default(call_default_factory=True))
        .replace('"', "")
        .removesuffix(".0")
        + "`"
    )


def _values(field: FieldInfo) -> str:
    return _describe(TypeAdapter(field.rebuild_annotation()).json_schema())


def _describe(schema: dict[str, Any]) -> str:
    """A JSON schema in words."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_describe, options))
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return ", ".join(f"`{choice}`" for choice in choices)
    kind = schema.get("type", "object")
    bounds = [f"{sign} {schema[name]:.7g}" for name, sign in _BOUNDS.items() if name in schema]
    return ", ".join([_KINDS.get(kind, kind), *bounds])


def _formats() -> Iterator[str]:
    yield "## `summary.json`\n"
    yield f"The run folder's format version is {FORMAT_VERSION}.\n"
    yield _table(("Key", "Meaning"), [(f"`{key}`", text) for key, text in SUMMARY_KEYS.items()])
    for table in TABLES:
        yield f"## `{table.path}`\n"
        yield f"{table.meaning} Format version {table.version}.\n"
        rows = [(f"`{name}`", *rest) for name, *rest in table.columns]
        yield _table(("Column", "Type", "Unit", "Meaning"), rows)


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
