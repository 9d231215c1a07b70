"""Plug-ins: users' Python files, stored as source so that a run does not depend on their paths."""

import ast
import hashlib
import json
import linecache
import os
import re
import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Self

from pydantic import Field

from .errors import SensembleError
from .import_redirection import redirect_imports
from .local_imports import local_imports
from .options import Options

PACKAGE = __name__.partition(".")[0]
"""The name of this package, which is not `sensemble` inside an export."""

_MAIN = "__plugin__"
_packages: dict[str, "_StoredPackage"] = {}
_adding = Lock()


def name_as_written(module: str) -> str:
    """Return a module's name as the user imports it, even if it was loaded from a plug-in."""
    return re.sub(rf"^{PACKAGE}_plugin_\w+\.", "", module)


class Plugin(Options):
    """The source of a user's Python file, and of the local modules that it imports."""

    file: str
    source: str
    modules: dict[str, str] = Field(default={}, exclude_if=lambda modules: not modules)
    """The source of each imported module, by path. If empty, it stays out of a run's identity."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a plug-in file, and the local modules that it imports."""
        if not path.is_file():
            raise SensembleError(f"There is no plug-in file '{path}'. Check the path.")
        return cls.of(path.name, path.read_text(encoding="utf-8-sig"), path)

    @classmethod
    def of(cls, name: str, source: str, origin: Path | None = None) -> Self:
        """Make a plug-in from source. Its local imports are looked up from the file `origin`."""
        origin = origin.resolve() if origin else Path(os.devnull, name)  # has no local modules
        plugin = cls(file=name, source=source, modules=local_imports(source, origin))
        if any("sys.path" in text for text in (source, *plugin.modules.values())):
            plugin.load()  # lets it add the folders that it imports from to `sys.path`
            plugin = cls(file=name, source=source, modules=local_imports(source, origin))
        return plugin

    @property
    def digest(self) -> str:
        """Return the SHA-256 of the plug-in's source and of its modules."""
        code = json.dumps([self.source, sorted(self.modules.items())])
        return hashlib.sha256(code.encode()).hexdigest()

    def load(self) -> ModuleType:
        """Import the plug-in and return its module. The source runs once in each process."""
        name = f"{PACKAGE}_plugin_{self.digest[:16]}"
        with _adding:
            if name not in _packages:
                _packages[name] = _StoredPackage(name, self)
                sys.meta_path.insert(0, _packages[name])
        try:
            return import_module(_packages[name].main)
        except Exception as error:
            raise SensembleError(
                f"The plug-in '{self.file}' failed to load: {type(error).__name__}: {error}"
            ) from error


class _StoredPackage(MetaPathFinder, Loader):
    """Imports a plug-in and its modules as a package that is named after the hash of their code.

    Two versions of one module can so be loaded together, and beside the user's own import of it.
    """

    def __init__(self, name: str, plugin: Plugin) -> None:
        self._name = name
        self._files = {
            self._module_name(path): (path, text) for path, text in plugin.modules.items()
        }
        is_imported_back = plugin.modules.get(plugin.file) == plugin.source
        self.main = self._module_name(plugin.file if is_imported_back else _MAIN)
        self._files[self.main] = plugin.file, plugin.source
        stored = {module.split(".")[1] for module in self._files} - sys.stdlib_module_names
        self._redirections = {top: f"{name}.{top}" for top in stored} | {"sensemble": PACKAGE}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in self._files:
            path = self._files[name][0]
            is_package = path.endswith("/__init__.py")
            return ModuleSpec(name, self, origin=self._label(path), is_package=is_package)
        if f"{name}.".startswith(f"{self._name}.") and any(
            module.startswith(f"{name}.") for module in self._files
        ):
            return ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self._files:
            path, source = self._files[module.__name__]
            label = self._label(path)
            linecache.cache[label] = len(source), None, source.splitlines(keepends=True), label
            tree = ast.parse(source, label)
            redirect_imports(tree, self._redirections)
            exec(compile(tree, label, "exec"), vars(module))

    def _label(self, path: str) -> str:
        """Name a stored file so that tracebacks show its lines, and not an edited file's."""
        return f"{self._name}/{path}"

    def _module_name(self, path: str) -> str:
        return (
            f"{self._name}.{path.removesuffix('.py').removesuffix('/__init__').replace('/', '.')}"
        )
