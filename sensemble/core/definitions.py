"""Finds the definition of a live class or function, in its file or in its notebook cell."""

import ast
import inspect
import linecache
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Self

from .errors import SensembleError

LAZY_ANNOTATIONS = "from __future__ import annotations"
"""Below this line no annotation is evaluated, so the names in annotations are not needed."""

_Node = ast.ClassDef | ast.FunctionDef | ast.Lambda


@dataclass(frozen=True)
class Definition:
    """The syntax of a class, a function or a lambda, and the values that its names have now."""

    node: _Node
    scope: dict[str, Any]

    @classmethod
    def of(cls, value: Any) -> Self:
        """Find the definition of a class or a function. It includes the decorators."""
        functions = list(_functions_of(value))
        scope = dict(functions[0].__globals__ if functions else _module_names(value))
        if inspect.isclass(value):  # a base may be a local of the function that defines the class
            scope = {base.__name__: base for base in value.__bases__} | scope
        for function in functions:
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            for name, cell in cells:
                with suppress(ValueError):  # the variable has no value yet
                    scope[name] = cell.cell_contents
        for source, line in _places(functions, scope):
            if node := _find(source, value.__name__, line):
                for function in functions:
                    _pin_defaults(function, node)
                return cls(node, scope)
        raise SensembleError(
            f"The source of '{value.__name__}' cannot be read. Define it with `class` or `def` in "
            "a file, or in a notebook cell that has no %%magic."
        )


def global_names(node: ast.AST) -> tuple[list[str], list[str]]:
    """List the global names that code reads at once, and those that it reads when it is called."""
    at_once, when_called = set[str](), set[str]()

    def collect(table: symtable.SymbolTable, names: set[str]) -> None:
        symbols = (symbol for symbol in table.get_symbols() if symbol.is_referenced())
        names.update(symbol.get_name() for symbol in symbols if symbol.is_global())
        for child in table.get_children():
            is_called_later = isinstance(child, symtable.Function) and ".0" not in (
                child.get_parameters()  # the parameter that marks a comprehension
            )
            collect(child, when_called if is_called_later else names)

    collect(symtable.symtable(f"{LAZY_ANNOTATIONS}\n{ast.unparse(node)}", "", "exec"), at_once)
    return sorted(at_once), sorted(when_called)


def _functions_of(value: Any) -> Iterator[FunctionType]:
    """Yield the function itself, or the methods that were written in a class's body."""
    if not inspect.isclass(value):
        yield inspect.unwrap(value)
        return
    for member in vars(value).values():
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, FunctionType | staticmethod | classmethod):
            function = inspect.unwrap(function)  # type: ignore[arg-type]
        if isinstance(function, FunctionType) and function.__code__.co_qualname.startswith(
            f"{value.__qualname__}."
        ):
            yield function


def _pin_defaults(function: FunctionType, definition: _Node) -> None:
    """Write out defaults such as `width=WIDTH`, since the variable may have changed since."""
    for node in definition.body if isinstance(definition, ast.ClassDef) else [definition]:
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _name(node) == function.__name__:
            values = function.__defaults__ or ()
            if len(values) == len(node.args.defaults):
                node.args.defaults = list(map(_pinned, node.args.defaults, values))
            by_keyword = function.__kwdefaults__ or {}
            node.args.kw_defaults = [
                default and _pinned(default, by_keyword.get(argument.arg, ...))
                for argument, default in zip(
                    node.args.kwonlyargs, node.args.kw_defaults, strict=True
                )
            ]


def _pinned(default: ast.expr, value: Any) -> ast.expr:
    return ast.Constant(value) if type(value) in (bool, int, float, str) else default


def _module_names(value: Any) -> dict[str, Any]:
    return getattr(sys.modules.get(value.__module__), "__dict__", {})


def _places(functions: list[FunctionType], scope: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Yield each text that may hold the definition, with a line inside it, or 0 if unknown."""
    if functions:
        code = functions[0].__code__
        yield _text_of(code.co_filename), code.co_firstlineno
        return
    # A class without methods does not record where it was defined.
    yield _text_of(scope.get("__file__") or getattr(scope.get("__spec__"), "origin", "") or ""), 0
    yield from ((cell, 0) for cell in reversed(scope.get("_ih", ())))  # IPython's history


def _text_of(file: str) -> str:
    linecache.checkcache(file)  # the module may have been edited and reloaded
    return "".join(linecache.getlines(file))


def _find(source: str, name: str, line: int) -> _Node | None:
    """Return the definition of this name that holds the line, or else the last one."""
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, _Node)]
    except SyntaxError:
        return None
    named = [node for node in nodes if _name(node) == name]
    if name == "<lambda>":
        on_line = [node for node in named if node.lineno == line]
        return on_line[0] if len(on_line) == 1 else None
    around = [node for node in named if _first_line(node) <= line <= (node.end_lineno or 0)]
    return max(around or named, key=_first_line, default=None)


def _name(node: _Node) -> str:
    return getattr(node, "name", "<lambda>")


def _first_line(node: _Node) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
