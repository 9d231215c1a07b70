"""Users' own Python, stored as source so that nothing depends on where the file was."""

import builtins
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from sensemble.core.errors import SensembleError
from sensemble.core.hashing import fingerprint
from sensemble.core.options import Options

PACKAGE = __name__.partition(".")[0]
"""An export carries this code under another name."""


class Plugin(Options):
    file: str
    source: str

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise SensembleError(f"There is no plug-in file '{path}'. Check the path.")
        return cls(file=path.name, source=path.read_text(encoding="utf-8-sig"))

    def load(self) -> ModuleType:
        """Run the source, once in each process."""
        name = f"{PACKAGE}_plugin_{fingerprint(self.source)}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
            try:
                exec(compile(self.source, self.file, "exec"), module.__dict__)
            except Exception as error:
                del sys.modules[name]
                raise SensembleError(
                    f"The plug-in '{self.file}' failed to load: {type(error).__name__}: {error}"
                ) from error
        return sys.modules[name]


def _import(name: str, *arguments: Any, **options: Any) -> ModuleType:
    first, dot, rest = name.partition(".")
    return __import__(PACKAGE + dot + rest if first == "sensemble" else name, *arguments, **options)
