"""The reference of recipe keys, from the options' own classes and docstrings."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic._internal._docs_extraction import extract_docstrings_from_cls

from ..core.options import Options
from ..core.plugins import Plugin
from . import FEATURES, LOSSES, MODELS, TRANSFORMS
from .components import Component, ComponentRegistry, StepComponent
from .recipe import Recipe

_HEAD = "| Key | Default | Meaning |\n| --- | --- | --- |\n"
_PARTS: dict[str, tuple[str, ComponentRegistry[Any]]] = {
    "Models": ("`model.kind` names one, and its options stand beside that key.", MODELS),
    "Features": ("Each is a key of `features.derive`.", FEATURES),
    "Transforms": ("Each is a key of `augment.raw`, `.always` or `.transforms`.", TRANSFORMS),
    "Losses": ("Each is a key of `loss`.", LOSSES),
}


def reference() -> str:
    text = "# Recipe keys\n\n`sensemble keys` prints this page from the code. "
    text += "[Features](features.md) and [training](training.md) explain the parts.\n\n"
    text += _HEAD + "".join(_rows(Recipe, ""))
    for title, (where, registry) in _PARTS.items():
        parts = registry.available()
        ancestors = next(iter(parts.values())).__mro__
        base = next(kind for kind in ancestors if {Component, StepComponent} & {*kind.__bases__})
        shared = list(_rows(base, "*."))
        text += f"\n## {title}\n\n{where} `*` stands for any of them.\n\n{_HEAD}{''.join(shared)}"
        for name, part in parts.items():
            text += f"| **`{name}`** | | {_one_line(part.__doc__)} |\n"
            rows = zip(_rows(part, f"{name}."), _rows(part, "*."), strict=True)
            text += "".join(row for row, general in rows if general not in shared)
    return text


def _rows(options: type[Options], prefix: str) -> Iterator[str]:
    meanings: dict[str, str] = {}
    for ancestor in reversed(options.__mro__):
        if issubclass(ancestor, Options):
            meanings |= extract_docstrings_from_cls(ancestor, use_inspect=True)
    for name, field in options.model_fields.items():
        kinds = list(_within(field.annotation))
        sections = [its for its in kinds if inspect.isclass(its) and issubclass(its, Options)]
        own = [its for its in sections if not issubclass(its, Component)]
        choices = [
            f"`{word}`" for its in kinds if get_origin(its) is Literal for word in get_args(its)
        ]
        meaning = _one_line(meanings.get(name) or next((its.__doc__ for its in own), None))
        meaning += f" One of {', '.join(dict.fromkeys(choices))}." if choices else ""
        if not isinstance(field.default, Options):
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
            yield f"| `{prefix}{name}` | {default} | {meaning.strip()} |\n".replace('"', "")
        for section in own:
            if section is not Plugin:
                each = "NAME." if get_origin(field.annotation) is dict else ""
                yield from _rows(section, f"{prefix}{name}.{each}")


def _one_line(docstring: str | None) -> str:
    """Its first paragraph."""
    return " ".join((docstring or "").partition("\n\n")[0].split())


def _within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation):
        yield from _within(part)
