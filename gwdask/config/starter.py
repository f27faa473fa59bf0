"""A configuration file to edit: a preset, with every setting explained."""

import re
import textwrap
from collections.abc import Iterator

import yaml

from gwdask.config.keys import suggest
from gwdask.config.load import load_config
from gwdask.config.section import Section
from gwdask.errors import InputError
from gwdask.io.paths import PRESETS

_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")


def starter_text(preset: str) -> str:
    """As it stands, it gives what the preset gives."""
    if preset.lower() not in PRESETS:
        raise InputError(
            f"{preset} is not a preset ({', '.join(PRESETS)}).{suggest(preset, PRESETS)}"
        )
    heading = (
        f"# The preset {preset.lower()}, to edit. A setting that you delete takes its default."
    )
    return "\n".join([heading, *_lines(load_config(PRESETS[preset.lower()]), "")]) + "\n"


def _lines(section: Section, indent: str) -> Iterator[str]:
    values = section.model_dump(mode="json")
    brief = section.model_dump(mode="json", exclude_defaults=True)
    for name, field in type(section).model_fields.items():
        own = getattr(section, name)
        about = field.description or (type(own).__doc__ if isinstance(own, Section) else "")
        prefix = f"{indent}# "
        yield from [""] * (not indent)
        yield from textwrap.wrap(
            " ".join(_LINK.sub(r"\1", str(about)).split()),
            100,
            initial_indent=prefix,
            subsequent_indent=prefix,
        )
        if isinstance(own, Section):
            yield f"{indent}{name}:"
            yield from _lines(own, indent + "  ")
        else:
            value = values[name] if name == "injections" else brief.get(name, values[name])
            plain = not isinstance(value, dict | list)
            text = yaml.safe_dump(
                {name: value},
                default_flow_style=False if plain else None,
                sort_keys=False,
                width=90,
            )
            yield textwrap.indent(text.rstrip(), indent)
