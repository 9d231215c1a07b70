"""Matches files against a pattern such as `{subject}/{label}_{take:d}.csv`, to get their facts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ....core.errors import SensembleError, option
from ..formats import stem
from . import archives
from .inventory import File

SENSOR, FRAME = "sensor", "frame"
_FIELD = re.compile(r"\{\{|\}\}|\{(?P<name>[^{}:]*)(?P<type>:[^{}]*)?\}")
_ARCHIVE_ENDING = re.compile(f"({'|'.join(map(re.escape, archives.ENDINGS))})(?=/)", re.IGNORECASE)


@dataclass(frozen=True)
class Match:
    """What a pattern found in one file's path."""

    file: File
    facts: dict[str, str]
    """The value of each named field."""
    rest: tuple[str, ...]
    """What each `{}` stood for."""


def field_names(pattern: str) -> list[str]:
    """List a pattern's named fields."""
    return list(dict.fromkeys(field["name"] for field in _FIELD.finditer(pattern) if field["name"]))


def matches(pattern: str, files: Sequence[File], is_later_input: bool = False) -> list[Match]:
    """Match the files, in whichever of the ways below matches most of them.

    The pattern may describe the whole path below the folder, its end, or a folder or zip whose
    files are the sensors. It may also start with folders above. Later input may lack those folders.
    """
    best: list[Match] = []
    for variant, spell in _ways(pattern, is_later_input):
        parser = _compiled(variant)
        found = [
            Match(file, {key: str(value) for key, value in hit.named.items()}, tuple(map(str, hit)))
            for file in files
            if (hit := parser.parse(spell(file)))
        ]
        if len(found) == len(files):
            return found
        # A looser way must do more than add a few stray files to those that a stricter one found.
        best = found if len(found) > 2 * len(best) else best
    return best


def _ways(pattern: str, is_later_input: bool) -> Iterator[tuple[str, Callable[[File], str]]]:
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    parts = pattern.split("/")
    lacks_ending = pattern.endswith("}") and "." not in _FIELD.sub("", parts[-1])

    def spelled(file: File) -> str:
        name = file.name if _ARCHIVE_ENDING.search(f"{pattern}/") else _bare(file.name)
        return stem(name) if lacks_ending else name

    def with_folders_above(file: File) -> str:
        missing = len(parts) - 1 - file.name.count("/")
        above = file.root.absolute().parts[-missing:] if missing > 0 else ()
        return "/".join([*above, spelled(file)])

    yield pattern, spelled
    if SENSOR not in field_names(pattern):
        yield (
            f"{pattern}/{{{SENSOR}}}",
            lambda file: stem(file.name) if "." in parts[-1] else stem(_bare(file.name)),
        )
    yield f"{{}}/{pattern}", spelled
    if is_later_input:
        for start in range(1, len(parts)):
            yield "/".join(parts[start:]), spelled
    else:
        yield pattern, with_folders_above
        yield pattern, lambda file: _bare(with_folders_above(file))


def _bare(name: str) -> str:
    """Spell a path as if its zips were folders of the same name."""
    return _ARCHIVE_ENDING.sub("", name)


@lru_cache(maxsize=32)
def _compiled(pattern: str) -> Any:
    """Compile a pattern. Only `{}` may reach across folders, so that no fact holds a slash."""
    import parse

    def typed(field: re.Match[str]) -> str:
        return f"{{{field['name']}:Name}}" if field["name"] and not field["type"] else field[0]

    if unclear := [name for name in field_names(pattern) if not name.isidentifier()]:
        raise SensembleError(
            f"{option('pattern')} has the field {{{unclear[0]}}}. Name fields with letters, "
            "digits and underscores, or write {} for what does not matter."
        )
    if re.search("[{}]", _FIELD.sub("", pattern)):
        raise SensembleError(f"{option('pattern', pattern)} has a brace without its partner.")
    try:
        name = parse.with_pattern(r"[^/]+?")(lambda text: text)
        parser = parse.compile(_FIELD.sub(typed, pattern), {"Name": name})
        parser.parse("")  # which compiles it
    except (NotImplementedError, ValueError) as error:
        raise SensembleError(f"{option('pattern', pattern)} is not a pattern: {error}.") from error
    return parser
