"""Finds the user's modules among those that a plug-in imports, so that they can be stored too."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from importlib.util import decode_source
from pathlib import Path

from .errors import SensembleError

_NEVER_LOCAL = sys.stdlib_module_names | {"sensemble", "__main__"}


def local_imports(source: str, file: Path) -> dict[str, str]:
    """Collect the source of every module that `source` imports, directly or not, except libraries.

    The keys are paths such as `helpers/maths.py`. Modules are looked for beside `file`, then beside
    the package that holds it, and then on `sys.path`.
    """
    modules: dict[str, str] = {}
    waiting: list[tuple[str, Path, tuple[str, ...]]] = [(source, file, ())]
    while waiting:
        text, importer, package = waiting.pop()
        for parts, is_relative in _imported_names(text, importer, package):
            root = importer.parents[len(package)] if is_relative else _root_of(parts[0], file)
            if root is None:
                continue
            for module in _files_of(parts, root):
                if (key := module.relative_to(root)).as_posix() not in modules:
                    modules[key.as_posix()] = text = _read(module)
                    waiting.append((text, module, key.parent.parts))
    return dict(sorted(modules.items()))


def _imported_names(
    source: str, file: Path, package: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Yield each name that may be a module, split at its dots, and whether it is relative."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # loading it reports the line
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((tuple(alias.name.split(".")), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level > len(package) + 1:
                raise SensembleError(
                    f"{file}, line {node.lineno}: this relative import leaves the plug-in's "
                    "folder. Import the module by its full name."
                )
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            yield from (((*base, alias.name), node.level > 0) for alias in node.names)
        elif (name := _dynamic_import(node)) and (
            name.startswith(".") or _root_of(name.partition(".")[0], file)
        ):
            raise SensembleError(
                f"{file} loads '{name}' with import_module, which would bypass the copy that is "
                "stored with the plug-in. Use an import statement."
            )


def _dynamic_import(node: ast.AST) -> str | None:
    match node:
        case ast.Call(
            func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(name)), *_],
        ):
            return name
    return None


def _root_of(name: str, plugin: Path) -> Path | None:
    """Find the folder that holds the user's top-level module or package of this name, if any."""
    folder = above_package = plugin.parent
    while (above_package / "__init__.py").is_file() and above_package != above_package.parent:
        above_package = above_package.parent
    if name in _NEVER_LOCAL:
        return None
    on_path = PathFinder.find_spec(name)
    for root in dict.fromkeys(
        [folder, above_package, *(Path(path).resolve() for path in sys.path)]
    ):
        is_module = _file_of(root / name) is not None
        # Like Python, take a folder without __init__.py only if nothing else has the name.
        if not (is_module or ((root / name).is_dir() and not (on_path and on_path.origin))):
            continue
        if root / f"{name}.py" == plugin and _is_installed(name):  # a timm.py that imports timm
            continue
        if holds_libraries(root):
            return None
        is_beside = root in (folder, above_package)
        return None if _is_installed(name, [str(root)] if is_beside else None) else root
    return None


def _files_of(parts: Sequence[str], folder: Path) -> Iterator[Path]:
    """Yield the files that run when `a.b.c` is imported.

    The last part may be an attribute or `*`.
    """
    for part in parts:
        if part == "*":  # `__all__` may name any of the package's modules
            if (init_file := folder / "__init__.py").is_file():
                text = _read(init_file)
                for path in sorted(folder.iterdir()):
                    if f'"{path.stem}"' in text or f"'{path.stem}'" in text:
                        yield from _files_of([path.stem], folder)
            return
        if file := _file_of(folder := folder / part):
            yield file
            if file.parent != folder:
                return


def _file_of(module: Path) -> Path | None:
    files = [
        module / "__init__.py",
        *(Path(f"{module}{end}") for end in (".py", *EXTENSION_SUFFIXES)),
    ]
    # Check the listing, since a case-insensitive disk finds `helper.py` for the class `Helper`.
    if module.parent.is_dir() and any(map(Path.is_file, files)):
        names = {path.name.partition(".")[0] for path in module.parent.iterdir()}
        return next(filter(Path.is_file, files)) if module.name in names else None
    return None


def _read(file: Path) -> str:
    try:
        if file.suffix == ".py":
            return decode_source(file.read_bytes())
    except (SyntaxError, UnicodeError):
        pass
    raise SensembleError(
        f"A plug-in imports {file}, which is not Python source in UTF-8, so it cannot be stored. "
        "Save it as such, or install it as a library."
    )


def holds_libraries(folder: Path) -> bool:
    """Return whether a path lies among the installed packages or the standard library."""
    places = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(folder.is_relative_to(Path(place).resolve()) for place in places)


def _is_installed(name: str, folders: list[str] | None = None) -> bool:
    """Return whether pip installed the module in `folders`, or by default on `sys.path`."""
    if folders is None:
        return name in _installed_names()
    records = (
        package.read_text("RECORD") or "" for package in metadata.distributions(path=folders)
    )
    return any(
        line.startswith((f"{name}/", f"{name}.")) for text in records for line in text.split()
    )


@cache
def _installed_names() -> frozenset[str]:
    return frozenset(metadata.packages_distributions())
