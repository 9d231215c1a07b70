"""`FunctionIdentity` tells whether an objective is the one that a study began with."""

import hashlib
import inspect
import os
import site
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sensemble.core.hashing import fingerprint
from sensemble.search.bytecode import described, names_in

_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    f"{Path(__file__).parents[1]}{os.sep}",
)
_SCALARS = (bool, int, float, complex, str, bytes, type(None), PurePath, np.generic, range)
_IN_MEMORY = ("numpy", "pandas", "torch")
"""Other libraries' arrays, such as HDF5's, might be read from disk in full."""
_DEEPEST, _MOST_VALUES = 3, 100
_MOST_ARRAY_VALUES = 2**14
"""Larger collections and arrays are sampled, so that hashing them takes no noticeable time."""


class FunctionIdentity:
    """Hashes a function's code, and the variables outside it that it reads.

    Attributes:
        code: A hash of its instructions and bound arguments, and of those of the user's own
            functions and classes that it refers to. Installed libraries are not followed.
        inputs: A hash of each global or enclosing variable that this code reads, and of the
            attributes of these that it names.
    """

    def __init__(self, function: object) -> None:
        self.inputs: dict[str, str] = {}
        self._seen: dict[int, object] = {}
        self._objective_file = getattr(innermost(function), "__globals__", {}).get("__file__")
        self.code = fingerprint(self._code_of(function))

    def _code_of(self, value: object) -> object:
        """Describe the code behind a value, or return None if it is not the user's."""
        if id(value) in self._seen or isinstance(value, ModuleType):
            return None
        self._seen[id(value)] = value  # kept alive, so that its id is not used again
        if isinstance(value, partial):
            bound = [*enumerate(value.args), *sorted(value.keywords.items())]
            return [self._code_of(value.func), sorted(value.keywords), self._arguments(bound)]
        if isinstance(value, MethodType):
            return self._all_code([value.__func__, value.__self__])
        if isinstance(value, staticmethod | classmethod):
            return self._code_of(value.__func__)
        if isinstance(value, FunctionType) and self._follows(value.__globals__):
            return self._function(value)
        if isinstance(value, type):
            members = (member for base in value.__mro__ for member in vars(base).values())
            kinds = (FunctionType, staticmethod, classmethod)
            return self._all_code(member for member in members if isinstance(member, kinds))
        if (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            return self._code_of(wrapped)
        if methods := self._code_of(type(value)):
            self._watch(_attributes(type(value).__name__, value, getattr(value, "__dict__", ())))
        return methods

    def _follows(self, scope: Mapping[str, Any]) -> bool:
        """The objective's own module counts as the user's, even if it is installed."""
        return _is_users(scope) or scope.get("__file__") == self._objective_file

    def _all_code(self, values: Iterable[object]) -> list[object]:
        return list(filter(None, map(self._code_of, values)))

    def _function(self, function: FunctionType) -> object:
        code, scope = function.__code__, function.__globals__
        outside = {name: scope[name] for name in names_in(code, "LOAD_GLOBAL") if name in scope}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable is not assigned yet
                outside[name] = cell.cell_contents
        for assigned in names_in(code, "STORE_GLOBAL", "STORE_DEREF"):
            outside.pop(assigned, None)
        named = list(names_in(code, "LOAD_ATTR", "LOAD_METHOD"))
        for name, value in list(outside.items()):
            if not isinstance(value, ModuleType):
                self._watch(_attributes(name, value, named))
            elif "__file__" in vars(value) and self._follows(vars(value)):
                outside |= _attributes(name, value, named)
        self._watch(outside)
        defaults = [
            *enumerate(function.__defaults__ or ()),
            *(function.__kwdefaults__ or {}).items(),
        ]
        return [described(code), self._arguments(defaults), self._all_code(outside.values())]

    def _arguments(self, bound: list[tuple[Any, object]]) -> list[object]:
        """Describe bound arguments. What can change in place is watched, and is not code."""
        changeable = ((place, value) for place, value in bound if not isinstance(value, _SCALARS))
        self._watch({f"argument {place}": value for place, value in changeable})
        return [self._code_of(value) or _data(value, 0) for _, value in bound]

    def _watch(self, variables: Mapping[str, object]) -> None:
        for name, value in variables.items():
            if not (isinstance(value, list | dict | set) and not value):  # it is there to be filled
                self.inputs[name] = fingerprint(_data(value, _DEEPEST))


def innermost(function: Any) -> Any:
    """Return the function that partials and decorators wrap."""
    while isinstance(function, partial):
        function = function.func
    return inspect.unwrap(function)


def _is_users(scope: Mapping[str, Any]) -> bool:
    """Tell whether a module's globals are those of the user's code. A notebook has no file."""
    return not str(scope.get("__file__")).startswith(_LIBRARIES)


def _attributes(name: str, value: object, wanted: Iterable[str]) -> dict[str, object]:
    held = getattr(value, "__dict__", {})
    return {f"{name}.{attribute}": held[attribute] for attribute in wanted if attribute in held}


def _data(value: Any, depth: int) -> object:
    """Describe a value in a way that is the same in every process. At depth 0, name its kind."""
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, FunctionType) and _is_users(value.__globals__):
        return described(value.__code__)
    if isinstance(value, type) or inspect.isroutine(value):
        return getattr(value, "__name__", "")
    if depth and isinstance(value, set | frozenset):
        return sorted(str(_data(item, 0)) for item in value)
    if depth and isinstance(value, dict | list | tuple):
        items = list(value.items()) if isinstance(value, dict) else value
        return [_data(item, depth - 1) for item in items[:: 1 + len(items) // _MOST_VALUES]]
    if depth and type(value).__module__.partition(".")[0] in _IN_MEMORY and hasattr(value, "shape"):
        with suppress(TypeError, ValueError, RuntimeError):  # such as a tensor on a GPU
            if hasattr(value, "iloc"):  # converting a whole table could take long
                value = value.iloc[:: 1 + len(value) // _MOST_ARRAY_VALUES]
            array = np.asarray(value)
            sample = array.flat[:: 1 + array.size // _MOST_ARRAY_VALUES]
            if array.dtype.hasobject:
                return [array.shape, _data(list(sample), 1)]
            return [array.shape, hashlib.sha256(sample.tobytes()).hexdigest()]
    return type(value).__name__
