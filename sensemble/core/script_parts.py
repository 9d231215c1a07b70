"""Picks the statements of a script that one of its names needs, without running the script."""

import ast
import copy
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from .definitions import LAZY_ANNOTATIONS, global_names
from .errors import SensembleError, unknown

_Needs = dict[str, float]
"""Maps each name that is needed to the last line on which it is read."""
_ANY_NAME = "*"
"""What `from a import *` sets. A change to `sys.path` may matter to any name too."""
_DEFINITIONS = ast.ClassDef | ast.FunctionDef
_LOOPS = ast.For | ast.While | ast.With
_SCOPES = _DEFINITIONS | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_CHANGING_METHODS = (
    "append",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "remove",
    "sort",
    "reverse",
    "add_argument",
    "set_defaults",
)


def part_that_defines(name: str, script: str, path: Path) -> str:
    """Return the top-level statements that set `name`, and those that set what they read."""
    try:
        body = ast.parse(script, str(path)).body
    except SyntaxError as error:
        raise SensembleError(f"{path}, line {error.lineno}: {error.msg}.") from None
    statements = list(filter(_is_run_on_import, body))
    needed: _Needs = {name: math.inf, _ANY_NAME: math.inf}
    if not _setting(needed, body):
        defined = [node.name for node in statements if isinstance(node, _DEFINITIONS)]
        raise SensembleError(f"{path}: {unknown('class or function', name, defined)}")
    before: _Needs = {}
    while needed != before:
        before, kept = dict(needed), _setting(needed, statements)
        for statement in kept:
            at_once, when_called = global_names(statement)
            end = statement.end_lineno or math.inf
            needed |= {read: max(end, needed.get(read, 0)) for read in at_once}
            needed |= dict.fromkeys(when_called, math.inf)
    # A loop or a `with` block may do the script's work, and so may the block under its guard.
    loops = [node for top in kept for node in _outside_scopes(top) if isinstance(node, _LOOPS)]
    guards = [node for node in body if node not in statements]
    found = {_ANY_NAME}.union(*map(_names_set, kept))
    missing = {read: line for read, line in needed.items() if read not in found}
    for block in [*_setting(needed, loops), *_setting(missing, guards)]:
        raise SensembleError(
            f"{path}, line {block.lineno}: '{name}' needs "
            f"'{min(_names_set(block) & needed.keys())}', which this block sets. Make it an "
            "argument of the network's constructor, or set it outside the block."
        )
    file = f"__file__ = {str(path.resolve())!r}"
    return "\n".join([LAZY_ANNOTATIONS, file, *map(ast.unparse, kept)])


def _is_run_on_import(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test) != "__name__ == '__main__'"
    return getattr(statement, "module", "") != "__future__"


def _setting(needed: _Needs, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Keep the statements that set a needed name in time, also within each branch of an `if`."""
    kept = [
        copy.copy(statement)
        for statement in statements
        if any(statement.lineno <= needed.get(name, 0) for name in _names_set(statement))
    ]
    for statement in kept:
        if isinstance(statement, ast.If):
            statement.body = _setting(needed, statement.body) or [ast.Pass()]
            statement.orelse = _setting(needed, statement.orelse)
    return kept


def _names_set(statement: ast.AST) -> set[str]:
    """Return the names that a statement binds, or changes as in `a[0] = 1` and `a.append(1)`."""
    names = set()
    for node in _outside_scopes(statement):
        match node:
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                names.add(name)
            case ast.Name() | ast.Attribute() | ast.Subscript() if isinstance(node.ctx, ast.Store):
                names.add(_owner(node))
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=changed, attr=method))):
                if method in _CHANGING_METHODS:
                    names.add(_ANY_NAME if ast.unparse(changed) == "sys.path" else _owner(changed))
    return names


def _owner(target: ast.expr) -> str:
    """Return the `a` of `a.b[0].c`."""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return ast.unparse(target)


def _outside_scopes(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a statement, but not into the functions, classes and comprehensions in it."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _outside_scopes(child)
