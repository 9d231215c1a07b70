"""Picks the statements of a script that one of its names needs, without running the script."""

import ast
from collections.abc import Iterator
from pathlib import Path

from .definitions import LAZY_ANNOTATIONS, global_names
from .errors import SensembleError, unknown

_IMPORTS = ast.Import | ast.ImportFrom
_DEFINITIONS = ast.ClassDef | ast.FunctionDef
_SCOPES = _DEFINITIONS | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def part_that_defines(name: str, script: str, path: Path) -> str:
    """Return the top-level statements that set `name`, and those that set what they read."""
    try:
        body = ast.parse(script, str(path)).body
    except SyntaxError as error:
        raise SensembleError(f"{path}, line {error.lineno}: {error.msg}.") from None
    statements = {
        statement: set(_names_set(statement))
        for statement in body
        if getattr(statement, "module", "") != "__future__"
    }
    imported = {name for node in body if isinstance(node, _IMPORTS) for name in _names_set(node)}
    for statement, names in statements.items():
        if not isinstance(statement, _IMPORTS):  # `torch.manual_seed(0)` sets no `torch`
            names -= imported - set(_names_set(statement, or_changed=False))
        if ast.unparse(statement).startswith("sys.path."):
            names.add("*")
    if not any(names & {name, "*"} for names in statements.values()):
        defined = [node.name for node in body if isinstance(node, _DEFINITIONS)]
        raise SensembleError(f"{path}: {unknown('class or function', name, defined)}")
    # As on import, a name that is also set outside the guard keeps that value.
    guards = list(filter(_is_main_guard, statements))
    for guard in guards:
        statements[guard] -= {"*"}.union(*(statements[node] for node in statements.keys() - guards))
    needed, kept = {name, "*"}, set[ast.stmt]()
    while more := [node for node in statements if node not in kept and statements[node] & needed]:
        for statement in more:
            if not _only_defines(statement):
                raise SensembleError(
                    f"{path}, line {statement.lineno}: '{name}' needs "
                    f"'{min(statements[statement] & needed)}', which this part of the script sets. "
                    "Make it an argument of the network's constructor."
                )
            kept.add(statement)
            needed.update(*global_names(statement))
    return "\n".join([LAZY_ANNOTATIONS, *(ast.unparse(node) for node in body if node in kept)])


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _only_defines(statement: ast.stmt) -> bool:
    """Tell a statement that sets names from a loop or a block, which may do a script's work."""
    if _is_main_guard(statement):
        return False
    if isinstance(statement, ast.If | ast.Try):
        inner = (node for node in _outside_scopes(statement) if isinstance(node, ast.stmt))
        return not any(isinstance(node, ast.For | ast.While | ast.With) for node in inner)
    return not isinstance(statement, ast.For | ast.While | ast.With)


def _names_set(statement: ast.stmt, or_changed: bool = True) -> Iterator[str]:
    """Yield the names that a statement binds, or changes as in `a[0] = 1` and `a.append(1)`."""
    for node in _outside_scopes(statement):
        match node:
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case (
                ast.Attribute(value=changed, ctx=ast.Store())
                | ast.Subscript(value=changed, ctx=ast.Store())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=changed)))
            ) if or_changed:
                while isinstance(changed, ast.Attribute | ast.Subscript):
                    changed = changed.value
                if isinstance(changed, ast.Name):
                    yield changed.id


def _outside_scopes(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a statement, but not into the functions, classes and comprehensions in it."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _outside_scopes(child)
