"""This module fits text into MLflow's limits on length."""

from sensemble.core.hashing import fingerprint

KEY, NAME, DESCRIPTION, PARAM, TAG = 250, 250, 5000, 6000, 8000


def shortened(text: str, most: int) -> str:
    """Truncate long text, ending it with a hash so that different texts stay different."""
    text = text.replace("\0", "\\0").encode(errors="backslashreplace").decode()  # for PostgreSQL
    return text if len(text) <= most else f"{text[: most - 20]}... {fingerprint(text)}"


def first_lines(text: str, most: int) -> str:
    """Keep as many whole lines as fit, and say how many were left out."""
    if len(text) <= most:
        return text
    kept = text[: most - 40].rpartition("\n")[0]
    if not kept:
        return shortened(text, most)
    left_out = text[len(kept) :].count("\n")
    return f"{kept}\n    and {left_out:,} more"
