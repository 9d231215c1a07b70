"""Escapes CSV cells that a spreadsheet would run as formulas, and reads them back."""

import re

_FORMULA = r"'*(?![-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$)[=+\-@]."
_NEEDS_ONE, _HAS_ONE = re.compile(_FORMULA, re.DOTALL), re.compile(f"'{_FORMULA}", re.DOTALL)


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _NEEDS_ONE.match(text) else text


def unguarded(text: str) -> str:
    """Remove the apostrophe that `guarded` added, if there is one."""
    return text[1:] if _HAS_ONE.match(text) else text
