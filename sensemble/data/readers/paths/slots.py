"""Lines up the names of files or folders, to find the pieces in which they differ."""

import re
from dataclasses import dataclass

from .patterns import SENSOR

_SEPARATOR = re.compile(r"([_\- ]+|\.(?!\d)|(?<!\d)\.)")
NUMBERED = re.compile(r"([^\W\d]*)(\d+)")
_SENSOR = re.compile(
    r"(linear|total|wrist)?_?(acc(el(eromet\w+|eration)?)?|gyr(o(scope)?)?|mag(net(ometer)?)?"
    r"|gravity|orientation|barometer|emg|imu)(uncalibrated)?",
    re.IGNORECASE,
)


@dataclass
class Slot:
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


def slots_of(names: list[str], is_folder: bool) -> list[Slot]:
    """Line the names up piece by piece, from both ends. What is left between is one piece."""
    if not is_folder and len(set(names)) <= len(names) / 2 and any(map(_SENSOR.fullmatch, names)):
        return [Slot(names, field=SENSOR)]
    if all("." in name for name in names) and not is_folder and _starts_with_words(names, "."):
        heads, _, tails = map(list, zip(*(name.partition(".") for name in names), strict=True))
        return [Slot(heads), Slot(["."] * len(names)), Slot([f"0{tail}" for tail in tails])]
    pieces = [_SEPARATOR.split(name) for name in names]
    shortest, is_even = min(map(len, pieces)), len(set(map(len, pieces))) == 1

    def is_aligned(at: int) -> bool:
        shapes = {re.sub(r"\d+", "0", parts[at]) for parts in pieces}
        return len(shapes) == 1 or all(_SENSOR.fullmatch(parts[at]) for parts in pieces)

    left, right = shortest if is_even else 0, 0
    if not is_even and shortest > 2 and all(0 < len(parts[0]) <= 2 for parts in pieces):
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


def _numbers_apart(values: list[str], word_before: str, is_folder: bool) -> list[Slot]:
    """Cut `P01R02` into its numbers, and `walk3` into its word and number."""
    parts = [NUMBERED.findall(value) for value in values]
    if any(
        "".join(map("".join, pairs)) != value for pairs, value in zip(parts, values, strict=True)
    ):
        return [Slot(values, is_folder=is_folder)]
    prefixes = {tuple(word for word, _ in pairs) for pairs in parts}
    if len(set(map(len, parts))) > 1 or not parts[0]:
        return [Slot(values, is_folder=is_folder)]
    is_code = all(len(words[0]) <= 2 for words in prefixes)  # as D01 and F01 are
    if (len(prefixes) == 1 or is_code) and len(parts[0]) == 1:
        return [Slot(values, parts[0][0][0] or word_before, is_folder)]
    slots = []
    for pairs in zip(*parts, strict=True):
        words, numbers = map(list, zip(*pairs, strict=True))
        slots += [Slot(words, "", is_folder), Slot(numbers, words[0], is_folder)]
    return slots


def is_sensor(name: str) -> bool:
    return _SENSOR.fullmatch(name.replace(" ", "")) is not None
