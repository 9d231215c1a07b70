"""Proposes a pattern for files whose names look as if they held facts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product
from random import Random

from ..formats import ending, stem
from .inventory import File
from .patterns import FRAME, SENSOR, matches
from .slots import NUMBERED, Slot, is_sensor, slots_of

LABEL, SUBJECT, TAKE = "label", "subject", "take"
_TELLING = (LABEL, SUBJECT, SENSOR, FRAME)
_TYPED_FIELDS = ((), (None, TAKE), (None, TAKE, *_TELLING))
"""Which fields to write with `:d`, from the plainest pattern to the strictest."""
_PREFIXES = {
    SUBJECT: re.compile(
        r"[spuv]|pp|s[ae]|id|sub|subj|subject|user|usr|person|participant|signer|vol"
    ),
    LABEL: re.compile(r"a|c|g|act|action|activity|class|label|gesture|sign"),
    TAKE: re.compile(r"t|r|e|take|trial|rep|run|exp|essai|sample|seq|rec|clip|day|session"),
}
_ACTIVITY = re.compile(
    "walk|run|jog|sit|stand|jump|fall|idle|rest|wave|clap|swipe|circle|punch|push|squat|left|up",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"\{label\}/([^/]*/)?\{sensor\}\.[\w.]+|\{label\}\.[^/]*\.(json|cbor)")
_MOST_COMPARED = 3000


def proposed_pattern(files: Sequence[File], needs_label: bool, are_frames: bool) -> str | None:
    """Return a pattern that matches most of the files and names a fact, if one can be found.

    `are_frames` says that each file holds a single frame.
    """
    shape, _ = Counter(_shape(file.name) for file in files).most_common(1)[0]
    files = [file for file in files if _shape(file.name) == shape]
    files = Random(0).sample(files, min(len(files), _MOST_COMPARED))
    for alike in ([file for file in files if re.search(r"\d", file.name)], files):
        if len(alike) < 0.75 * len(files) or len(alike) < 2:
            continue
        names = list(zip(*(stem(file.name).split("/") for file in alike), strict=True))
        levels = [slots_of(list(level), level is not names[-1]) for level in names]
        _assign_fields(
            slots := [slot for level in levels for slot in level], needs_label, are_frames
        )
        expected = {slot.field: slot.values for slot in slots if slot.field in _TELLING}
        for is_loose, typed in product((True, False), _TYPED_FIELDS) if expected else ():
            written = [_written_level(level, is_loose, typed) for level in levels]
            found = matches(pattern := "/".join(written) + shape[1], alike)
            if len(found) == len(alike) and all(
                _gives([match.facts.get(str(name), "") for match in found], values)
                for name, values in expected.items()
            ):
                return pattern
    return None


def is_plain(pattern: str, files: Sequence[File]) -> bool:
    """Return whether a pattern leaves no doubt: a file a class or a sensor, or Edge Impulse's."""
    if re.fullmatch(r"\{label\}\.[\w.]+", pattern):
        return not any(re.search(r"\d", stem(file.name)) for file in files)
    return _PLAIN.fullmatch(pattern) is not None and f"{{{SUBJECT}" not in pattern


def _shape(name: str) -> tuple[int, str]:
    return name.count("/"), ending(name)


def _assign_fields(slots: list[Slot], needs_label: bool, are_frames: bool) -> None:
    varying: list[Slot] = []
    for slot in slots:  # a fact may stand twice, as in `p1/p1_walk.csv`
        alike = (other for other in varying if not slot.prefix or other.prefix in ("", slot.prefix))
        if slot.varies and not any(_same_groups(slot.values, other.values) for other in alike):
            varying.append(slot)

    def assign(field: str, candidates: Sequence[Slot]) -> None:
        free = [slot for slot in candidates if slot.field is None]
        if free and field not in (slot.field for slot in slots):
            free[0].field = field

    repeating = [slot for slot in varying if len(set(slot.values)) < len(slot.values)]
    words = [slot for slot in varying if slot.is_words]
    numbers = [slot for slot in varying if not slot.is_words]
    assign(SENSOR, [slot for slot in words if sum(map(is_sensor, set(slot.values))) > 1])
    if are_frames:
        assign(FRAME, numbers[-1:])
    for field in (SUBJECT, LABEL) if needs_label else (SUBJECT,):
        fitting = [slot for slot in varying if _PREFIXES[field].fullmatch(slot.prefix.lower())]
        assign(field, [slot for slot in fitting if slot in repeating or not needs_label])
    assign(TAKE, [slot for slot in numbers if _PREFIXES[TAKE].fullmatch(slot.prefix.lower())])
    if needs_label:
        assign(LABEL, [slot for slot in words if any(map(_ACTIVITY.match, set(slot.values)))])
        # Initials are more likely people.
        assign(LABEL, sorted(words, key=lambda slot: max(map(len, slot.values)) <= 2))
        assign(LABEL, repeating)
    bare = [slot for slot in numbers if slot.field is None and slot.values[0].isdecimal()]
    has_sensor_folders = slots[-1].field == SENSOR  # whose numbers are takes, or the time of day
    has_date = sum(slot.values[0].isdecimal() for slot in slots) > 3
    if are_frames or has_sensor_folders or has_date:
        bare = []
    if len(bare) == 2 or (bare and bare[0].is_folder):
        assign(SUBJECT, [slot for slot in bare[:1] if slot in repeating])
    assign(SUBJECT, [slot for slot in words if slot in repeating and len(set(slot.values)) > 2])
    assign(SUBJECT, [slot for slot in bare if slot in repeating and not needs_label])
    assign(SUBJECT, [slot for slot in words if slot in repeating and needs_label])
    assign(TAKE, numbers[::-1])


def _written_level(slots: list[Slot], is_loose: bool, typed: Collection[str | None]) -> str:
    """Write one folder's or file's name. A loose one also fits later dates and other takes."""
    fields = {slot.field for slot in slots}
    if is_loose and fields.isdisjoint(_TELLING) and any(slot.varies for slot in slots):
        return f"{{{TAKE}}}" if TAKE in fields else "{}"
    anything = "{:d}" if None in typed else "{}"
    parts = [
        re.sub(r"^\d+$", anything, _written(slot, typed)) if is_loose else _written(slot, typed)
        for slot in slots
    ]
    return re.sub(r"\{\}([_\-. ]*\{\})+$", "{}", "".join(parts))


def _written(slot: Slot, typed: Collection[str | None]) -> str:
    """Write a slot into a pattern. The `typed` fields match only numbers."""
    if not slot.varies:
        return slot.values[0].replace("{", "{{").replace("}", "}}")
    name = slot.field or ""
    if slot.field in typed and not slot.is_words and all(map(NUMBERED.fullmatch, slot.values)):
        return f"{slot.values[0].rstrip('0123456789')}{{{name}:d}}"
    return f"{{{name}}}"


def _gives(facts: list[str], values: list[str]) -> bool:
    """Return whether a field matched its whole piece of each name, or the number in that."""
    pairs = set(zip(facts, values, strict=True))
    return _same_groups(facts, values) and all(
        fact == value or (fact.isdecimal() and value.endswith(fact)) for fact, value in pairs
    )


def _same_groups(values: Sequence[str], others: Sequence[str]) -> bool:
    return len(set(values)) == len(set(others)) == len(set(zip(values, others, strict=True)))
