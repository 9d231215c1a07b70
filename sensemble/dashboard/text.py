"""Users' text in a page."""

import re


def literal(text: str) -> str:
    """Escape what Streamlit would read as Markdown, a colour, a link or a formula."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
