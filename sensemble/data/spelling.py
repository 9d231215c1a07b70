"""Detects when two names are one word that was typed in two ways."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize

# Signs such as + - # and ' stay, since they tell `C#` from `C` and `rot-90` from `rot90`.
_AROUND = ' .,;:!?"_()[]'
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[\s_.,-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_]+(?=\d)")
_BEFORE_A_NUMBER = re.compile(r"(?<=[^\W\d_])-0*(?=\d)|(?<![\d.])0+(?=\d)")


def respelled(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Map each name to the known one that it plainly means, such as `A01` to `a01`.

    A name stays as it is if it is known itself, or if it could mean none or several.
    """
    exact, given = set(known), set(names)
    by_word, meant = _sets_by(caseless, known), {}
    for name in given - exact:
        options = by_word.get(caseless(name), [])
        # Names that hold both `a` and `A` tell the two apart.
        options = [word for word in options if word not in given or _word(word) == _word(name)]
        if len(options) == 1:
            meant[name] = options[0]
    return [meant.get(name, name) for name in names]


def commonest_spellings(
    names: Iterable[str], key: Callable[[str], str] | None = None
) -> dict[str, str]:
    """Map each rarer spelling of a word to its commonest one. Equal keys make one word."""
    counts, usual = Counter(names), dict[str, str]()
    for spellings in _sets_by(key or _word, counts).values():
        if len(spellings) > 1:
            best = min(spellings, key=lambda name: (-counts[name], len(name), name.swapcase()))
            usual |= {name: best for name in sorted(spellings) if name != best}
    return usual


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """Find the sets of names with letters that differ only in case, punctuation or signs."""
    lettered = (name for name in names if any(map(str.isalpha, name)))
    sets = _sets_by(lambda name: re.sub(r"[\W_]", "", name.casefold()), lettered)
    return [spellings for spellings in sets.values() if len(spellings) > 1]


def caseless(name: str) -> str:
    """Reduce a name to what remains without letter case and punctuation."""
    return _word(name).casefold()


def group_name(name: str) -> str:
    """Reduce the name of a person or session further, so that `S-03` is `s3`."""
    return _BEFORE_A_NUMBER.sub("", caseless(name))


def _word(name: str) -> str:
    """Reduce a name as `caseless` does, but keep a lone letter's case, numbers and symbols."""
    if not any(map(str.isalpha, name)):
        return name
    bare = _BETWEEN_WORDS.sub("", normalize("NFKC", name).strip(_AROUND))
    return bare if len(bare) == 1 else bare.casefold()


def _sets_by(key: Callable[[str], str], names: Iterable[str]) -> dict[str, list[str]]:
    sets = defaultdict(list)
    for name in dict.fromkeys(names):
        sets[key(name)].append(name)
    return sets
