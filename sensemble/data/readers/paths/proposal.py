"""Proposes a pattern for files whose names look as if they held facts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

from ..formats import ending, stem
from .inventory import File
from .patterns import FRAME, SENSOR, matches

LABEL, SUBJECT, TAKE = "label", "subject", "take"
_TELLING = (LABEL, SUBJECT, SENSOR, FRAME)
_TYPED_FIELDS = ((), (None, TAKE), (None, TAKE, *_TELLING))
"""Which fields to write with `:d`, from the plainest pattern to the strictest."""
_SEPARATOR = re.compile(r"([_\- ]+|\.(?!\d)|(?<!\d)\.)")
_NUMBERED = re.compile(r"([^\W\d]*)(\d+)")
_PREFIXES = {
    SUBJECT: re.compile(
        r"[spuv]|pp|s[ae]|id|sub|subj|subject|user|usr|person|participant|signer|vol"
    ),
    LABEL: re.compile(r"a|c|g|act|action|activity|class|label|gesture|sign"),
    TAKE: re.compile(r"t|r|e|take|trial|rep|run|exp|essai|sample|seq|rec|clip|day|session"),
}
_SENSOR = re.compile(
    r"(linear|total|wrist)?_?(acc(el(eromet\w+|eration)?)?|gyr(o(scope)?)?|mag(net(ometer)?)?"
    r"|gravity|orientation|barometer|emg|imu)(uncalibrated)?",
    re.IGNORECASE,
)
_ACTIVITY = re.compile(
    "walk|run|jog|sit|stand|jump|fall|idle|rest|wave|clap|swipe|circle|punch|push|squat|left|up",
    re.IGNORECASE,
)
_PLAIN = re.compile(
    r"(\{label\}|\{label\}/([^/]*/)?\{sensor\})\.[\w.]+|\{label\}\.[^/]*\.(json|cbor)"
)
_MOST_COMPARED = 3000


@dataclass
class _Slot:
    """A piece of the names, such as the text between two underscores, and what it may mean."""

    values: list[str]
    prefix: str = ""
    """The word before a number, as `subject` is in `subject_3`."""
    is_folder: bool = False
    field: str | None = None

    @property
    def varies(self) -> bool:
        return len(set(self.values)) > 1

    @property
    def is_words(self) -> bool:
        words = {re.sub(r"\d+", "", value) for value in self.values}
        return len(words) > 1 and all(value[:1].isalpha() for value in self.values)


def proposed_pattern(files: Sequence[File], needs_label: bool, are_frames: bool) -> str | None:
    """Return a pattern that matches most of the files and names a fact, if one can be found.

    `are_frames` says that each file holds a single frame.
    """
    shape, _ = Counter(_shape(file.name) for file in files).most_common(1)[0]
    files = [file for file in files if _shape(file.name) == shape]
    files = files[:: 1 + len(files) // _MOST_COMPARED]
    for alike in ([file for file in files if re.search(r"\d", file.name)], files):
        if len(alike) < 0.75 * len(files) or len(alike) < 2:
            continue
        names = list(zip(*(stem(file.name).split("/") for file in alike), strict=True))
        levels = [_slots(list(level), level is not names[-1]) for level in names]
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


def is_plain(pattern: str) -> bool:
    """Return whether a pattern leaves no doubt: a file a class or a sensor, or Edge Impulse's."""
    return _PLAIN.fullmatch(pattern) is not None and f"{{{SUBJECT}" not in pattern


def _shape(name: str) -> tuple[int, str]:
    return name.count("/"), ending(name)


def _slots(names: list[str], is_folder: bool) -> list[_Slot]:
    """Line the names up piece by piece, from both ends. What is left between is one piece."""
    if not is_folder and len(set(names)) <= len(names) / 2 and any(map(_SENSOR.fullmatch, names)):
        return [_Slot(names, field=SENSOR)]
    if all("." in name for name in names) and not is_folder and _starts_with_words(names, "."):
        heads, _, tails = map(list, zip(*(name.partition(".") for name in names), strict=True))
        return [_Slot(heads), _Slot(["."] * len(names)), _Slot([f"0{tail}" for tail in tails])]
    pieces = [_SEPARATOR.split(name) for name in names]
    shortest, is_even = min(map(len, pieces)), len(set(map(len, pieces))) == 1

    def is_aligned(at: int) -> bool:
        shapes = {re.sub(r"\d+", "0", parts[at]) for parts in pieces}
        return len(shapes) == 1 or all(_SENSOR.fullmatch(parts[at]) for parts in pieces)

    left, right = shortest if is_even else 0, 0
    if (
        not is_even
        and min(len(parts[0]) for parts in pieces)
        and max(len(parts[0]) for parts in pieces) <= 2
    ):
        left = 2  # initials, which no label goes on from
    while left + 2 < shortest and is_aligned(left) and is_aligned(left + 1):
        left += 2
    while left + right + 2 < shortest and is_aligned(-right - 1) and is_aligned(-right - 2):
        right += 2
    columns = [[parts[at] for parts in pieces] for at in range(left)]
    if not is_even:
        middles = [parts[left : len(parts) - right] for parts in pieces]
        if min(map(len, middles)) > 2 and all(
            parts[0].isalpha() and not parts[2].isalpha() for parts in middles
        ):
            columns += [[parts[at] for parts in middles] for at in (0, 1)]  # as in `row-set2-slow`
            middles = [parts[2:] for parts in middles]
        columns.append(list(map("".join, middles)))
        columns += [[parts[at] for parts in pieces] for at in range(-right, 0)]
    slots = []
    for at, values in enumerate(columns):
        before = columns[at - 2] if at >= 2 else [""]
        slots += _numbers_apart(values, before[0] if len(set(before)) == 1 else "", is_folder)
    return slots


def _starts_with_words(names: list[str], separator: str) -> bool:
    heads = {name.partition(separator)[0] for name in names}
    return 1 < len(heads) < len(set(names)) and not re.search(r"\d", "".join(heads))


def _numbers_apart(values: list[str], word_before: str, is_folder: bool) -> list[_Slot]:
    """Cut `P01R02` into its numbers, and `walk3` into its word and number."""
    parts = [_NUMBERED.findall(value) for value in values]
    if any(
        "".join(map("".join, pairs)) != value for pairs, value in zip(parts, values, strict=True)
    ):
        return [_Slot(values, is_folder=is_folder)]
    prefixes = {tuple(word for word, _ in pairs) for pairs in parts}
    if len(set(map(len, parts))) > 1 or not parts[0]:
        return [_Slot(values, is_folder=is_folder)]
    is_code = all(len(words[0]) <= 2 for words in prefixes)  # as D01 and F01 are
    if (len(prefixes) == 1 or is_code) and len(parts[0]) == 1:
        return [_Slot(values, parts[0][0][0] or word_before, is_folder)]
    slots = []
    for pairs in zip(*parts, strict=True):
        words, numbers = map(list, zip(*pairs, strict=True))
        slots += [_Slot(words, "", is_folder), _Slot(numbers, words[0], is_folder)]
    return slots


def _assign_fields(slots: list[_Slot], needs_label: bool, are_frames: bool) -> None:
    varying: list[_Slot] = []
    for slot in slots:  # a fact may stand twice, as in `p1/p1_walk.csv`
        alike = (other for other in varying if not slot.prefix or other.prefix in ("", slot.prefix))
        if slot.varies and not any(_same_groups(slot.values, other.values) for other in alike):
            varying.append(slot)

    def assign(field: str, candidates: Sequence[_Slot]) -> None:
        free = [slot for slot in candidates if slot.field is None]
        if free and field not in (slot.field for slot in slots):
            free[0].field = field

    repeating = [slot for slot in varying if len(set(slot.values)) < len(slot.values)]
    words = [slot for slot in varying if slot.is_words]
    numbers = [slot for slot in varying if not slot.is_words]
    assign(SENSOR, [slot for slot in words if sum(map(_is_sensor, set(slot.values))) > 1])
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


def _is_sensor(name: str) -> bool:
    return _SENSOR.fullmatch(name.replace(" ", "")) is not None


def _written_level(slots: list[_Slot], is_loose: bool, typed: Collection[str | None]) -> str:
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


def _written(slot: _Slot, typed: Collection[str | None]) -> str:
    """Write a slot into a pattern. The `typed` fields match only numbers."""
    if not slot.varies:
        return slot.values[0].replace("{", "{{").replace("}", "}}")
    name = slot.field or ""
    if slot.field in typed and not slot.is_words and all(map(_NUMBERED.fullmatch, slot.values)):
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
