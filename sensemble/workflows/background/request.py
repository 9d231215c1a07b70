"""A task's request says what to run, so that another process can run it, or run it again."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sensemble import recipes
from sensemble.core.hashing import fingerprint
from sensemble.core.settings import flatten

_HOW_TO_RUN = {"trials", "pruning", "workers", "cluster", "trust_plugins"}
"""Under other values of these, a study or a run is still the same one."""


@dataclass(frozen=True)
class Request:
    """Holds a call of `Workspace.search` or `Workspace.train`. Early releases stored less of it."""

    title: str
    workspace: str
    method: Literal["search", "train"]
    arguments: list[Any]
    """The study or recipe, and the dataset's name."""
    options: dict[str, Any]
    working_folder: str | None = None

    @property
    def reference(self) -> Any:
        """The study or recipe, as it was given."""
        return self.arguments[0]

    @property
    def is_from_file(self) -> bool:
        return isinstance(self.reference, str) and bool(
            re.search(r"\.(ya?ml|py:\w+)$", self.reference, re.IGNORECASE)
        )

    @property
    def name(self) -> str:
        """What the study is called, or the run if nothing in its recipe is changed."""
        plain = Path(self.reference).stem if self.is_from_file else str(self.reference)
        return self.options.get("name") or plain

    @property
    def changes(self) -> dict[str, Any]:
        """The changes to the recipe, by dotted key."""
        others = {*_HOW_TO_RUN, "name", "folds", "overrides"}
        keys = {key: value for key, value in self.options.items() if key not in others}
        return flatten({**(self.options.get("overrides") or {}), **keys})

    @property
    def work(self) -> tuple[object, ...]:
        """This is equal for two requests of which either would continue the other."""
        reference = self.reference
        if self.is_from_file:
            reference = Path(self.working_folder or "", Path(reference).expanduser()).resolve()
        return self.method, reference, self.name, self.changes, self.options.get("folds")

    def fingerprint_of_files(self) -> str:
        """Hash what the study or recipe says now, with the files that it names. It may run them."""
        if isinstance(self.reference, Mapping):
            document = recipes.Document("recipe", dict(self.reference))
        else:
            document = recipes.find(self.reference)
        settings = {key: its for key, its in document.settings.items() if key not in _HOW_TO_RUN}
        if document.kind == "recipe":
            settings = {"recipe": settings}
        base = recipes.resolve(settings.get("recipe") or {}, document.folder)
        settings["recipe"] = recipes.resolve(self.changes, base=base)
        return fingerprint(json.dumps(settings, default=str))
