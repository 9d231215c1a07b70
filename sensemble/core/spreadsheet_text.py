"""Text that a spreadsheet would run as a formula gets an apostrophe in CSV, and loses it again."""

import re

_FORMULA = r"'*(?![-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$)[=+\-@]."
_NEEDS_ONE, _HAS_ONE = re.compile(_FORMULA, re.DOTALL), re.compile(f"'{_FORMULA}", re.DOTALL)


def guarded(text: str) -> str:
    return f"'{text}" if _NEEDS_ONE.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if _HAS_ONE.match(text) else text
