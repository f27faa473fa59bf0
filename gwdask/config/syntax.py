"""YAML, read as people mean it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from gwdask.errors import InputError

_LARGEST_FILE, _MOST_VALUES, _DEEPEST = 4_000_000, 1_000_000, 20


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        if ":" in node.value:
            return str(node.value)
        return (
            int(node.value) if node.value.lstrip("+-").isdigit() else self.construct_yaml_int(node)
        )


# PyYAML reads YAML 1.1, in which 025 is twenty-one, 1:30 is ninety, and 1e3 and None are words.
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
for _tag, _pattern in [("float", r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), ("null", "[Nn]one$")]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), None)


def read_settings(path: Path, example: str) -> Mapping[str, Any]:
    """What a file holds, which must be of the kind of the `example`."""
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is over {_LARGEST_FILE // 10**6} MB: too large for settings.")
    settings = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings. It should be YAML, such as '{example}'.")
    return settings


def parse_yaml(text: bytes, origin: str) -> Any:
    """What `text` holds. Errors call it `origin`."""
    try:
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = b"".join(text.splitlines()[number : number + 1])
        problem = "indent with spaces, not tabs" if re.match(rb" *\t", line) else error.problem
        raise InputError(f"{origin} is not valid YAML (line {number + 1}): {problem}.") from None
    except yaml.reader.ReaderError:
        raise InputError(f"{origin} is not YAML, or is not saved as UTF-8 text.") from None
    except ValueError as error:
        raise InputError(f"{origin} is not valid YAML: {error}.") from None
    _require_modest(content, origin)
    return content


def _require_modest(content: Any, origin: str) -> None:
    """Aliases let a short text stand for a huge one, or an endless one."""
    level, count = [content], 0
    for _ in range(_DEEPEST):
        nested = [own for own in level if isinstance(own, dict | list)]
        if (count := count + sum(map(len, nested))) > _MOST_VALUES:
            raise InputError(f"{origin} holds over {_MOST_VALUES:,} values.")
        level = [
            item for own in nested for item in (own.values() if isinstance(own, dict) else own)
        ]
        if not level:
            return
    raise InputError(f"{origin} is nested over {_DEEPEST} deep.")
