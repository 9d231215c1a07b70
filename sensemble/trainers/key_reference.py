"""The reference page of recipe keys is generated here, from the docstrings of the options."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from ..core.options import Options
from ..core.plugins import Plugin
from . import FEATURES, LOSSES, MODELS, TRANSFORMS
from .components import Component, ComponentRegistry, StepComponent
from .recipe import Recipe

_TABLE_HEADER = "| Key | Default | Meaning |\n| --- | --- | --- |\n"
_REGISTRIES: dict[str, tuple[str, ComponentRegistry[Any]]] = {
    "Models": ("`model.kind` names one, and its options are the other keys of `model`.", MODELS),
    "Features": ("Each is a key of `features.derive`.", FEATURES),
    "Transforms": ("Each is a key of `augment.raw`, `.always` or `.transforms`.", TRANSFORMS),
    "Losses": ("Each is a key of `loss`.", LOSSES),
}


def reference() -> str:
    """Return a Markdown page that lists every recipe key with its default and its meaning."""
    text = "# Recipe keys\n\n`sensemble keys` prints this page from the code. "
    text += "[Features](features.md) and [training](training.md) explain the parts.\n\n"
    text += _TABLE_HEADER + "".join(_rows(Recipe, ""))
    for title, (where, registry) in _REGISTRIES.items():
        components = registry.available()
        ancestors = next(iter(components.values())).__mro__
        base = next(kind for kind in ancestors if {Component, StepComponent} & {*kind.__bases__})
        shared = list(_rows(base, "*."))
        text += f"\n## {title}\n\n{where} `*` stands for any of them.\n\n"
        text += _TABLE_HEADER + "".join(shared)
        for name, component in components.items():
            text += f"| **`{name}`** | | {_first_paragraph(component.__doc__)} |\n"
            rows = zip(_rows(component, f"{name}."), _rows(component, "*."), strict=True)
            text += "".join(row for row, general in rows if general not in shared)
    return text


def _rows(options: type[Options], prefix: str) -> Iterator[str]:
    for name, field in options.model_fields.items():
        kinds = list(_nested_types(field.annotation))
        sections = [
            kind
            for kind in kinds
            if inspect.isclass(kind)
            and issubclass(kind, Options)
            and not issubclass(kind, Component)
        ]
        choices = [
            f"`{word}`" for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)
        ]
        of_section = sections[0].__doc__ if sections else None
        meaning = _first_paragraph(_description(options, name) or of_section)
        meaning += f" One of {', '.join(dict.fromkeys(choices))}." if choices else ""
        if not isinstance(field.default, Options):
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
            yield f"| `{prefix}{name}` | {default} | {meaning.strip()} |\n".replace('"', "")
        for section in sections:
            if section is not Plugin:
                each = "NAME." if get_origin(field.annotation) is dict else ""
                yield from _rows(section, f"{prefix}{name}.{each}")


def _description(options: type[Options], key: str) -> str | None:
    """Return the key's docstring, or a base class's where a subclass only changes its default."""
    for ancestor in options.__mro__:
        field = ancestor.model_fields.get(key) if issubclass(ancestor, Options) else None
        if field and field.description:
            return field.description
    return None


def _first_paragraph(docstring: str | None) -> str:
    return " ".join((docstring or "").partition("\n\n")[0].split())


def _nested_types(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _nested_types(argument)
