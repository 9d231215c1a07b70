"""A plug-in may run only if the workspace has recorded the hash of its code as trusted."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from sensemble.core.checksums import current_checksum
from sensemble.core.errors import SensembleError, listing
from sensemble.core.plugins import Plugin
from sensemble.core.settings import read_yaml
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.outages import outages


def plugins_in(recipe: Path) -> list[Plugin]:
    """Read the plug-ins of a stored recipe, without running them."""
    return list(_parse_plugins(recipe, current_checksum(recipe)))


@lru_cache(maxsize=1024)
def _parse_plugins(recipe: Path, checksum: str | None) -> tuple[Plugin, ...]:
    return tuple(Plugin.parse(entry, str(recipe)) for entry in read_yaml(recipe).get("plugins", ()))


def trust(folder: Folder, plugins: Iterable[Plugin]) -> None:
    """Let exactly this code run from now on, whichever run holds it."""
    with outages(folder.root, OSError):
        for plugin in untrusted(folder, plugins):
            folder.write(_entry(folder, plugin), plugin.file.encode())


def untrusted(folder: Folder, plugins: Iterable[Plugin]) -> list[Plugin]:
    """List the plug-ins that the workspace has not trusted."""
    return [plugin for plugin in plugins if not _entry(folder, plugin).exists()]


def refusal(name: str, plugins: Iterable[Plugin], recipe: Path, remedy: str) -> SensembleError:
    """Make the error for a run whose plug-ins are not trusted."""
    return SensembleError(
        f"'{name}' has plug-in code ({listing(plugin.file for plugin in plugins)}) that this "
        f"workspace has not trusted yet. You can read it in {recipe}. To let it run, {remedy}."
    )


def _entry(folder: Folder, plugin: Plugin) -> Path:
    return folder.root / "trusted" / plugin.digest
