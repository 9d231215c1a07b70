"""This package ships recipes, studies and plans, and reads them and users' YAML files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sensemble.core import limits
from sensemble.core.errors import SensembleError, unknown
from sensemble.core.plugins import Plugin
from sensemble.core.settings import Settings, merge, read_yaml
from sensemble.recipes.networks import (
    Network,
    is_network,
    is_network_plugin,
    network_name,
    network_plugin,
)

Kind = Literal["recipe", "study", "plan", "ablation"]

_SHIPPED = Path(__file__).parent
PORTFOLIO = _SHIPPED / "auto" / "portfolio.yaml"
_NETWORK_DEFAULTS = _SHIPPED / "network" / "defaults.yaml"
_MOST_PLUGIN_BYTES = limits.YAML_BYTES.most * 3 // 4
"""A run's recipe.yaml holds their source, and must stay small enough to be read back."""


@dataclass(frozen=True)
class Document:
    """A document is one YAML file as written, before `extends` is resolved."""

    name: str
    settings: Settings
    description: str = ""
    folder: Path = Path()
    """The folder that relative paths in the file start from."""
    text: str = ""
    chosen_on: str | None = None
    """For the plan of a saved blend, the dataset on which its members were chosen."""

    @property
    def kind(self) -> Kind:
        """The kind of document follows from its top-level keys."""
        if "space" in self.settings:
            return "study"
        if "variants" in self.settings:
            return "ablation"
        return "plan" if "members" in self.settings else "recipe"


def shipped() -> list[Document]:
    """List the documents that come with Sensemble, by name."""
    return [_read(path) for path in sorted(_SHIPPED.glob("*.yaml"), key=lambda path: path.stem)]


def find(reference: str | Path | Network, folder: Path = Path()) -> Document:
    """Read a document by its shipped name, or by a path relative to `folder`.

    A plain network stands for the recipe that trains it with the default settings.
    """
    if callable(reference) or is_network(reference):
        kind = (
            reference if callable(reference) else (folder / Path(reference).expanduser()).absolute()
        )
        settings = {"extends": _NETWORK_DEFAULTS, "model": {"kind": kind}}
        return Document(network_name(reference), settings, folder=_NETWORK_DEFAULTS.parent)
    names = sorted(path.stem for path in _SHIPPED.glob("*.yaml"))
    if reference in names:
        return _read(_SHIPPED / f"{reference}.yaml")
    path = folder / Path(reference).expanduser()
    if path.suffix == ".py":
        raise SensembleError(
            f"'{path}' is no recipe. Name a network in it, as in '{path}:MyNet', or list it "
            "under `plugins` in a YAML recipe."
        )
    if path.is_file():
        return _read(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    raise SensembleError(unknown("recipe, study or plan", str(reference), names))


def resolve(
    recipe: str | Mapping[str, Any],
    folder: Path = Path(),
    base: Mapping[str, Any] | None = None,
    _trail: tuple[Path, ...] = (),
) -> Settings:
    """Merge a recipe into the one that it `extends`, or else into `base`.

    Plug-in files are read in, so the result refers to no path.
    """
    settings = dict(recipe) if isinstance(recipe, Mapping) else {"extends": recipe}
    if (reference := settings.pop("extends", None)) is not None:
        is_object = isinstance(reference, Path) or callable(reference)
        parent = find(reference if is_object else str(reference), folder)
        if parent.kind != "recipe":
            kind = "an ablation" if parent.kind == "ablation" else f"a {parent.kind}"
            raise SensembleError(f"'{parent.name}' is {kind}, and a recipe is needed.")
        path = parent.folder.resolve() / parent.name
        if path in _trail:
            raise SensembleError(f"The recipe '{parent.name}' extends itself.")
        base = resolve(parent.settings, parent.folder, _trail=(*_trail, path))
    base = dict(base or {})
    plugins = [*base.get("plugins", []), *_read_plugins(settings.pop("plugins", []), folder)]
    if (network := _take_network(settings)) is not None:
        plugin = network_plugin(network, folder).model_dump()
        earlier = [
            other
            for other in plugins
            if other["file"] == plugin["file"] and is_network_plugin(other["source"])
        ]
        if not earlier:  # even a built-in model of the same name has other options
            base.pop("model", None)
        plugins = [*(other for other in plugins if other not in earlier), plugin]
    if plugins and (size := len(json.dumps(plugins, default=str))) > _MOST_PLUGIN_BYTES:
        raise SensembleError(
            f"The plug-ins and the local modules that they import take {size:,} bytes, and a "
            f"recipe holds {_MOST_PLUGIN_BYTES:,}. Install the larger modules as a library."
        )
    return {**merge(base, settings), "plugins": plugins}


def _take_network(settings: Settings) -> str | Path | Network | None:
    """Return the plain network that the settings have as their model, and leave its name there."""
    if is_network(settings.get("model")):
        settings["model"] = {"kind": settings["model"]}
    section, key = settings, "model.kind"
    if key not in settings and isinstance(settings.get("model"), Mapping):
        section, key = dict(settings["model"]), "kind"
        settings["model"] = section
    if not is_network(network := section.get(key)):
        return None
    section[key] = network_name(section[key])
    return network


def _read(path: Path) -> Document:
    settings, content = read_yaml(path), path.read_bytes()
    if not isinstance(settings, dict):
        raise SensembleError(f"{path} must hold keys and values, such as 'epochs: 10'.")
    description = str(settings.pop("description", "")).strip()
    return Document(path.stem, settings, description, path.parent, content.decode(errors="replace"))


def _read_plugins(entries: Any, folder: Path) -> list[Mapping[str, Any]]:
    listed = entries if isinstance(entries, list) else [entries]
    return [_read_plugin(entry, folder).model_dump() for entry in listed]


def _read_plugin(entry: Any, folder: Path) -> Plugin:
    """Read a plug-in from a path or a stored recipe. Older recipes lack its local modules."""
    if is_network(entry):
        return network_plugin(entry, folder)
    if not isinstance(entry, Mapping):
        return Plugin.read(folder / str(entry))
    plugin = Plugin.parse(entry, "A plug-in")
    return plugin if plugin.modules else Plugin.of(plugin.file, plugin.source)
