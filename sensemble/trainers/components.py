"""Registries map the names in a recipe to its model, features, transforms and losses."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import TypeAdapter, ValidationInfo

from ..core.errors import unknown
from ..core.options import Options
from ..core.plugins import PACKAGE


class Component(Options):
    """A component is a named part of a recipe. Its fields are its options."""

    kind: ClassVar[str]


class StepComponent(Component):
    """Such a component runs inside the training step, which a GPU may replay as a CUDA graph."""

    replayable: ClassVar[bool] = False
    """Set this to True if a CUDA graph can capture it: only tensor values vary between steps."""

    @classmethod
    def declares_replay(cls) -> bool:
        """Return this class's `replayable`. A parent's is ignored, as it cannot vouch for it."""
        return vars(cls).get("replayable", False)


_Base = TypeVar("_Base", bound=Component)
_Class = TypeVar("_Class", bound=type)


class ComponentRegistry(Generic[_Base]):
    """A registry holds components by name. A plug-in's are visible only to recipes that list it."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._by_module: dict[str, dict[str, type[_Base]]] = defaultdict(dict)

    def register(self, name: str) -> Callable[[_Class], _Class]:
        """Return a class decorator that lets recipes use the class under `name`."""

        def add(component: Any) -> Any:
            component.kind = name
            self._by_module[component.__module__][name] = component
            return component

        return add

    def available(self, plugin_packages: Sequence[str] = ()) -> dict[str, type[_Base]]:
        """Return, by name, the shipped components and those that these plug-ins register."""
        return {
            name: component
            for package in (PACKAGE, *plugin_packages)
            for module, components in list(self._by_module.items())
            if module.startswith(f"{package}.")
            for name, component in components.items()
        }

    def parse_one(self, options: Any, info: ValidationInfo) -> _Base:
        """Validate `{kind: name, option: value}`."""
        if not isinstance(options, Mapping) or "kind" not in options:
            choices = ", ".join(self.available(info.context or ()))
            raise ValueError(f"Name the {self._what} with the key 'kind', one of: {choices}.")
        fields = {key: value for key, value in options.items() if key != "kind"}
        return self._find(options["kind"], info).model_validate(fields)

    def parse_many(self, entries: Any, info: ValidationInfo) -> dict[str, _Base]:
        """Validate `{name: options}`, where `false` turns an entry off and null means defaults."""
        if not isinstance(entries, Mapping):
            raise ValueError(f"Give each {self._what} as 'name: {{options}}', not {entries!r}.")
        parsed: dict[str, _Base] = {}
        for name, options in entries.items():
            component = self._find(name, info)
            if options is not False:
                entry = {name: {} if options is None or options is True else options}
                parsed |= TypeAdapter(dict[str, component]).validate_python(entry)  # type: ignore[valid-type]
        return parsed

    def _find(self, name: object, info: ValidationInfo) -> type[_Base]:
        components = self.available(info.context or ())
        if str(name) not in components:
            raise ValueError(unknown(self._what, str(name), components))
        return components[str(name)]
