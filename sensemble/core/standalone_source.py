"""Writes a live class or function as source that needs nothing else of its script or notebook.

Definitions are copied, modules are imported, and variables are written out as the values that they
have now. So no other statement of the script ever runs again.
"""

import ast
import builtins
import inspect
import math
import sys
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from itertools import accumulate
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .definitions import LAZY_ANNOTATIONS, Definition, global_names
from .errors import SensembleError
from .local_imports import holds_libraries
from .plugins import name_as_written

_LITERALS = (type(None), bool, int, float, complex, str, bytes, range)
_MOST_ARRAY_VALUES = 10_000


class _NotStorableError(Exception):
    """A value cannot be written as source."""


class StandaloneSource:
    """Collects the imports, constants and definitions that some values need.

    Args:
        home: The name of a module whose definitions are copied, as are those of `__main__`. The
            definitions of other modules, and of any installed library, are imported.
    """

    def __init__(self, home: str) -> None:
        file = getattr(sys.modules.get(home), "__file__", None)
        is_library = file is not None and holds_libraries(Path(file).resolve())
        self._copied_modules = {"__main__"} if is_library else {"__main__", home}
        self._imports: set[str] = set()
        self._statements: list[str] = []
        self._bound: dict[str, Any] = {}
        self._stand_ins: dict[str, dict[str, str]] = {}
        """For each object of which only attributes are read, the source of those attributes."""

    def text(self) -> str:
        """Return the source that has been collected."""
        stand_ins = [
            f"{name} = types.SimpleNamespace({_keywords(dict(sorted(attributes.items())))})"
            for name, attributes in sorted(self._stand_ins.items())
        ]
        imports = "\n".join([LAZY_ANNOTATIONS, *sorted(self._imports)])
        return "\n\n".join([imports, *stand_ins, *self._statements]) + "\n"

    def add(self, value: Any, name: str) -> str:
        """Collect what a value needs, and return an expression for it. Errors call it `name`."""
        try:
            return self._expression(value)
        except _NotStorableError as error:
            raise SensembleError(
                f"'{name}' holds {error}, which cannot be stored as source. Create it inside the "
                "network's constructor, or use plain numbers, strings and lists."
            ) from None

    def _expression(self, value: Any) -> str:
        if (data := self._data(value)) is not None:
            return data
        if (source := self._container(value)) is not None:
            return source
        if isinstance(value, Enum):
            return f"{self._expression(type(value))}.{value.name}"
        if (imported := self._imported(value)) is not None:
            return imported
        if not (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))):
            raise _NotStorableError(f"an object of the type {type(value).__name__}")
        if value.__name__ == "<lambda>":
            definition = Definition.of(value)
            for names in global_names(definition.node):
                self._bind_all(names, definition)
            return ast.unparse(definition.node)
        if self._claim(value.__name__, value):
            self._define(value)
        return value.__name__

    def _data(self, value: Any) -> str | None:
        """Write a value that refers to no definition: a number, a string, a small array, ..."""
        kind, library = type(value), type(value).__module__.partition(".")[0]
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind in _LITERALS:
            return repr(value)
        if _is_numpy_number(value):
            return self._data(value.item())
        if _is_torch_setting(value):
            self._imports.add("import torch")
            return "torch." + repr(value).removeprefix("torch.")
        if (library, kind.__name__) in (("numpy", "ndarray"), ("torch", "Tensor")):
            if math.prod(value.shape) > _MOST_ARRAY_VALUES:
                raise _NotStorableError(f"an array of more than {_MOST_ARRAY_VALUES:,} values")
            self._imports.add(f"import {library}")
            items = self._expression(value.tolist())
            if library == "numpy":
                return f"numpy.array({items}, dtype='{value.dtype}')"
            return f"torch.tensor({items}, dtype={value.dtype})"
        return None

    def _container(self, value: Any) -> str | None:
        """Write a value that holds other values."""
        kind, write = type(value), self._expression
        if kind is list:
            return f"[{', '.join(map(write, value))}]"
        if kind is tuple:
            return f"({', '.join(map(write, value))}{',' * (len(value) == 1)})"
        if kind is dict:
            return f"{{{', '.join(f'{write(key)}: {write(value[key])}' for key in value)}}}"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(map(write, value)))}])"
        if kind is OrderedDict:
            return self._call(kind, dict(value))
        if kind is partial:
            return self._call(kind, value.func, *value.args, **value.keywords)
        if kind in (Namespace, SimpleNamespace):
            return self._call(kind, **vars(value))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._call(kind, *value)
        if is_dataclass(kind):
            given = [field.name for field in fields(value) if field.init]
            return self._call(kind, **{name: getattr(value, name) for name in given})
        return None

    def _call(self, function: Any, /, *arguments: Any, **keywords: Any) -> str:
        named = _keywords({name: self._expression(value) for name, value in keywords.items()})
        listed = filter(None, [*map(self._expression, arguments), named])
        return f"{self._expression(function)}({', '.join(listed)})"

    def _imported(self, value: Any) -> str | None:
        """Import a module, or a member of one, and return its full name."""
        if isinstance(value, ModuleType):
            self._imports.add(f"import {name_as_written(value.__name__)}")
            return name_as_written(value.__name__)
        if (place := self._importable(value)) is None:
            return None
        self._imports.add(f"import {place[0]}")
        return ".".join(place)

    def _importable(self, value: Any) -> tuple[str, str] | None:
        """Find the outermost package that offers a value, since inner modules are often private."""
        module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
        if not (isinstance(module, str) and isinstance(name, str)):
            return None
        if module not in self._copied_modules:
            for package in _prefixes(module):
                if getattr(sys.modules.get(package), name, None) is value:
                    return name_as_written(package), name
        return None

    def _claim(self, name: str, value: Any) -> bool:
        """Reserve a name for a value, and return whether it is new."""
        if name not in self._bound:
            self._bound[name] = value
            return True
        if self._bound[name] is not value:
            raise SensembleError(
                f"The network uses two different things that are called '{name}'. Rename one. In "
                "a notebook, run the cells that define the network again, from top to bottom."
            )
        return False

    def _define(self, value: Any) -> None:
        definition = Definition.of(value)
        at_once, when_called = global_names(definition.node)
        self._bind_all(at_once, definition)
        self._statements.append(ast.unparse(definition.node))
        self._bind_all([name for name in when_called if name != value.__name__], definition)
        if isinstance(definition.node, ast.ClassDef):
            for name, member in _set_from_outside(value, definition.node):
                target = f"{value.__name__}.{name}"
                self._statements.append(f"{target} = {self.add(member, target)}")

    def _bind_all(self, names: list[str], definition: Definition) -> None:
        for name in names:
            if name == "__file__":
                raise SensembleError(
                    "The network reads `__file__`, but it is stored without the files around it. "
                    "Keep its constants in the code."
                )
            if name in definition.scope and not name.startswith("__"):
                self._bind(name, definition.scope[name], _attributes_read(definition.node, name))

    def _bind(self, name: str, value: Any, read: list[list[str]]) -> None:
        """Give a name its value. `read` has the chain of attributes that follows each use."""
        if isinstance(value, ModuleType):
            module = name_as_written(value.__name__)
            self._claim(name, value)
            self._imports.add(f"import {module}" + f" as {name}" * (module != name))
            if module == name:
                self._imports.update(f"import {sub}" for sub in _submodules(value, read))
        elif place := self._importable(value):
            self._claim(name, value)
            self._imports.add(
                "from {} import {}".format(*place) + f" as {name}" * (place[1] != name)
            )
        elif (attributes := self._plain_attributes(value, read)) and name not in self._bound:
            self._imports.add("import types")
            self._stand_ins.setdefault(name, {}).update(attributes)
        elif getattr(value, "__name__", None) == name:
            self.add(value, name)
        elif value is not getattr(builtins, name, ...) and self._claim(name, value):
            source = self.add(value, name)
            self._statements.append(f"{name} = {source}")

    def _plain_attributes(self, value: Any, read: list[list[str]]) -> dict[str, str]:
        """Write just what is read of an object, as in `args.width` or `X.shape`, if that is all."""
        if not all(read):
            return {}
        attributes = {chain[0]: getattr(value, chain[0], ...) for chain in read}
        if not all(map(_is_plain, attributes.values())):
            return {}
        return {name: self._expression(attribute) for name, attribute in attributes.items()}


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return _is_plain(list(value.items()))
    return type(value) in _LITERALS or _is_numpy_number(value) or _is_torch_setting(value)


def _is_numpy_number(value: Any) -> bool:
    numpy = sys.modules.get("numpy")  # which `sensemble --help` must not wait for
    return numpy is not None and isinstance(value, numpy.generic)


def _is_torch_setting(value: Any) -> bool:
    return type(value).__module__ == "torch" and type(value).__name__ in ("device", "dtype", "Size")


def _set_from_outside(cls: type, node: ast.ClassDef) -> Iterator[tuple[str, Any]]:
    """Yield the attributes that a class's body does not show, as after `Net.width = 64`."""
    written = {
        ast.unparse(
            statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        ): (statement.value and ast.unparse(statement.value))
        for statement in node.body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
    }
    for name, member in vars(cls).items():
        if inspect.isfunction(member):
            is_patched = member.__module__ == cls.__module__ and "." not in member.__qualname__
            if is_patched and name not in written:
                yield name, member
        elif not name.startswith("_") and _is_plain(member) and written.get(name) != repr(member):
            yield name, member


def _attributes_read(node: ast.AST, name: str) -> list[list[str]]:
    """List the attributes that follow each use of a name: `[b, c]` for `a.b.c`, `[]` for `a`."""
    followed_by = {part.value: part for part in ast.walk(node) if isinstance(part, ast.Attribute)}
    chains = []
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part.id == name:
            chain, last = [], followed_by.get(part)
            while last is not None:
                chain.append(last.attr)
                last = followed_by.get(last)
            chains.append(chain)
    return chains


def _submodules(package: ModuleType, read: list[list[str]]) -> Iterator[str]:
    """Yield the modules in chains such as `scipy.signal.butter`, which need their own import."""
    for chain in read:
        module: Any = package
        for attribute in chain:
            inner = getattr(module, attribute, None)
            if not (inspect.ismodule(inner) and inner.__name__ == f"{module.__name__}.{attribute}"):
                break
            module = inner
            if inner.__name__ in sys.modules:
                yield name_as_written(inner.__name__)


def _prefixes(module: str) -> Iterator[str]:
    return accumulate(module.split("."), "{}.{}".format)


def _keywords(sources: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={source}" for name, source in sources.items())
