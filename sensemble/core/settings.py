"""Reads and writes nested settings as YAML, and merges one set of them over another."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from . import limits
from .errors import SensembleError

Settings = dict[str, Any]


def from_yaml(text: str | bytes, where: str) -> Any:
    """Parse YAML 1.2, in which `3e-4` is a number and a repeated key is an error.

    `where` names the text in error messages.
    """
    limits.YAML_BYTES.check(len(text), where)
    try:
        document = YAML(typ="safe", pure=True).load(text)
    except RecursionError:
        raise SensembleError(f"{where} is nested too deeply.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise SensembleError(f"{where}{line}: not valid YAML: {cause}") from None
    waiting, seen = [document], 0  # a few aliases can stand for billions of values
    while waiting:
        limits.YAML_VALUES.check(seen := seen + 1, where)
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return document


def read_yaml(path: Path) -> Any:
    """Read and parse a YAML file."""
    if not path.is_file():
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    limits.YAML_BYTES.check(path.stat().st_size, path)
    return from_yaml(path.read_bytes(), str(path))


def to_yaml(settings: Mapping[str, Any]) -> str:
    """Format settings as YAML, keeping the keys' order and putting each flat list on one line."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.default_flow_style = False
    writer.representer.add_representer(list, _represent_list)
    writer.dump(dict(settings), text)
    return text.getvalue()


def _represent_list(representer: Any, items: list[Any]) -> Any:
    on_one_line = not any(isinstance(item, dict | list) for item in items)
    return representer.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=on_one_line)


def parse_assignments(words: Iterable[str]) -> Settings:
    """Parse words such as `epochs=3` and `features.resize=[64, 64]` into keys and typed values."""
    settings = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key and equals and value):
            raise SensembleError(f"'{word}' is not a setting. Write key=value, such as epochs=3.")
        settings[key.strip()] = from_yaml(value, f"'{word}'")
    return settings


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """Lay `changes`, whose keys may be dotted, over `base`.

    Sections merge key by key, except that one of another `kind` starts afresh, since the old kind's
    options mean nothing to it.
    """
    merged = dict(base)
    if "kind" in changes and base.get("kind", changes["kind"]) != changes["kind"]:
        merged = {}
    for key, value in _nest(changes).items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            value = merge(below if isinstance(below, Mapping) else {}, value)
        merged[key] = value
    return merged


def _nest(settings: Mapping[str, Any]) -> Settings:
    """Gather `a.b` and `a.c` under `a`."""
    nested: Settings = {}
    for dotted, value in settings.items():
        key, dot, rest = str(dotted).partition(".")
        value = {rest: value} if dot else value
        if isinstance(value, Mapping) and isinstance(nested.get(key), Mapping):
            value = merge(nested[key], value)
        nested[key] = value
    return nested


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    """Turn nested settings into one mapping with dotted keys."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
