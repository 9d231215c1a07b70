"""Write docs/api.md from the docstrings of the classes that `sensemble` exports.

Run it from the repository's root: `python -m tools.api_reference`.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import sensemble
from sensemble.core.options import Options

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
CONSTRUCTED = ("Workspace", "Quota", "AutoClassifier")
"""The classes that users construct. The rest come from methods, so no signature is shown."""
INTERNAL = {
    "WorkspaceBase": "addresses experiment folder progress store",
    "LookupMethods": "stamp",
    "Dataset": "by_row close facts folder folds_keep_groups_apart group_of_class "
    "has_legacy_rules identity is_intact keys layout rows_in subject_names subjects subjects_of "
    "test_id_problems title units_of unused_columns unused_groups windowing with_shared_ids",
    "Record": "entry is_renamed names origin registered_name store",
    "Run": "cost cv_run_id fold_entry for_output has_recipe is_usable may_be_optimistic "
    "oof_source outputs "
    "plugins ranked require_trusted started_folds "
    "test_source totals tree unbiased_predictions untrusted_plugins "
    "weight_files",
    "RunLogger": "create link_trial log_refit mark_unverified rename",
    "SavedBlend": "versions",
    "Tracker": "fold_run_id",
    "Predictions": "load save",
    "FlaggedPredictions": "flag_column",
    "Predicted": "outputs",
    "Output": "qualify",
    "Quota": "buckets",
    "AutoClassifier": "budget folds max_mb max_ms metric workers workspace",  # its arguments
    "Analysis": "read_ahead",
    "Confusion": "decisions labels rows",
    "GcPlan": "find",
    "BackgroundTask": "begun request",
    "Progress": "opened_study training",
}
"""Members without an underscore that only Sensemble's other modules use, by defining class."""
_INTRODUCTION = """# Python API

<!-- Generated from the docstrings by `python -m tools.api_reference`. Edit those, not this. -->

Every class here can be imported from `sensemble`. Start with a `Workspace`, whose methods return
the rest. In the examples, `ws` is a workspace and `data` is one of its datasets. Members that are
not listed are internal.

Datasets, runs, leaderboards, saved blends and predictions have `to_frame()`, which gives a pandas
DataFrame. In a notebook they show as tables, and long work shows progress bars.
"""
_SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Examples?):\n", re.MULTILINE)


@dataclass(frozen=True)
class Member:
    """A member is an attribute, a property or a method of a class."""

    doc: str
    function: ast.FunctionDef | None = None
    """The definition, if the member is a method."""


def exported() -> list[type]:
    """Return the exported classes, in the order of the page."""
    names = dict.fromkeys([*sensemble._MODULES, *sensemble.__all__])
    return [getattr(sensemble, name) for name in names]


def sections(doc: str) -> dict[str, str]:
    """Split a Google-style docstring by heading. The text before the first is under ''."""
    text, *rest = _SECTION.split(doc)
    bodies = (textwrap.dedent(body).strip() for body in rest[1::2])
    return {"": text.strip(), **dict(zip(rest[::2], bodies, strict=True))}


def entries(section: str) -> dict[str, str]:
    """Parse the `name: meaning` entries of a section such as Args."""
    pairs = re.findall(r"^(\S.*?):\s(.*(?:\n +.*)*)", section, re.MULTILINE)
    return {name: _one_line(meaning) for name, meaning in pairs}


def members(cls: type) -> dict[str, Member]:
    """Return a class's public members, inherited ones included, whether documented or not."""
    public: dict[str, Member] = {}
    for base in _with_bases(cls):
        if base.__module__.startswith("sensemble.") and base is not Options:
            internal = INTERNAL.get(base.__name__, "").split()
            public |= {
                name: member
                for name, member in defined_in(base).items()
                if not name.startswith("_") and name not in internal and name != "model_config"
            }
    return public


@cache
def defined_in(cls: type) -> dict[str, Member]:
    """Read a class's members from its source, since Python discards attributes' docstrings."""
    (definition,) = ast.parse(inspect.getsource(cls)).body
    assert isinstance(definition, ast.ClassDef)
    listed = entries(sections(ast.get_docstring(definition) or "").get("Attributes", ""))
    defined = {name: Member(meaning) for name, meaning in listed.items()}
    statements = list(definition.body)
    for node in definition.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            statements += node.body
    for node, following in pairwise([*statements, None]):
        if isinstance(node, ast.FunctionDef):
            is_property = any("property" in ast.unparse(mark) for mark in node.decorator_list)
            defined[node.name] = Member(
                ast.get_docstring(node) or "", None if is_property else node
            )
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for name in _assigned(node, in_class_body=node in definition.body):
                defined.setdefault(name, Member(_string(following)))
    return defined


def reference() -> str:
    """Return the text of the page."""
    classes = exported()
    links = ", ".join(f"[`{cls.__name__}`](#{cls.__name__.lower()})" for cls in classes)
    blocks = [_INTRODUCTION.strip(), links, *(block for cls in classes for block in _class(cls))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _with_bases(cls: type) -> list[type]:
    """List a class after its bases, which keep the order that they are declared in."""
    return list(dict.fromkeys([*(up for base in cls.__bases__ for up in _with_bases(base)), cls]))


def _assigned(node: ast.Assign | ast.AnnAssign, in_class_body: bool) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    pattern = r"(\w+)" if in_class_body else r"\bself\.(\w+)"
    return re.findall(pattern, " ".join(map(ast.unparse, targets)))


def _string(node: ast.stmt | None) -> str:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return inspect.cleandoc(str(node.value.value))
    return ""


def _class(cls: type) -> list[str]:
    name, public = cls.__name__, members(cls)
    if cls.__base__ in exported():  # whose section already has the inherited members
        public = {key: member for key, member in public.items() if key in defined_in(cls)}
    blocks = [f"## {name}", _signature(name, cls) if name in CONSTRUCTED else ""]
    parts = sections(inspect.cleandoc(cls.__doc__ or "") if _has_docstring(cls) else "")
    if name not in CONSTRUCTED:
        parts.pop("Args", None)
    blocks += _markdown(parts)
    attributes = {
        key: " ".join(_one_line(text) for text in sections(member.doc).values())
        for key, member in public.items()
        if member.function is None
    }
    blocks.append(_table("Attribute", attributes))
    for key, member in public.items():
        if member.function is not None:
            signature = _signature(key, getattr(cls, key), member.function.returns)
            blocks += [f"### {name}.{key}", signature, *_markdown(sections(member.doc))]
    return blocks


def _has_docstring(cls: type) -> bool:
    """A dataclass without a docstring gets its signature as one."""
    return not (cls.__doc__ or "").startswith(f"{cls.__name__}(")


def _markdown(parts: dict[str, str]) -> list[str]:
    blocks = []
    for heading, text in parts.items():
        if heading == "":
            blocks.append(text)
        elif heading in ("Args", "Raises"):
            blocks.append(_table("Argument" if heading == "Args" else heading, entries(text)))
        elif heading.startswith("Example"):
            blocks.append(text if "```" in text else f"```python\n{text}\n```")
        elif heading != "Attributes":
            blocks.append(f"**{heading}:** {_one_line(text)}")
    return blocks


def _signature(name: str, function: Callable[..., object], result: ast.expr | None = None) -> str:
    """Show the defaults and the result's type. The table of arguments explains their types."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    if result is not None:
        text += " -> " + ast.unparse(result).replace("'", "")
    return "```python\n" + textwrap.fill(text, 100, subsequent_indent="    ") + "\n```"


def _table(heading: str, meanings: dict[str, str]) -> str:
    escaped = {name: meaning.replace("|", r"\|") for name, meaning in meanings.items()}
    rows = [f"| `{name}` | {meaning} |" for name, meaning in escaped.items()]
    return "\n".join([f"| {heading} | Meaning |", "| --- | --- |", *rows]) if rows else ""


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
