"""The most characters that MLflow stores in each place, and fitting text into them."""

from sensemble.core.hashing import fingerprint

KEY, NAME, DESCRIPTION, PARAM, TAG = 250, 250, 5000, 6000, 8000


def shortened(text: str, most: int) -> str:
    """Long text loses its end. Texts that differed still do, as a fingerprint takes its place."""
    text = text.replace("\0", "\\0").encode(errors="backslashreplace").decode()  # for PostgreSQL
    return text if len(text) <= most else f"{text[: most - 20]}... {fingerprint(text)}"


def first_lines(text: str, most: int) -> str:
    """As many whole lines as fit, and then how many are left out."""
    if len(text) <= most:
        return text
    kept = text[: most - 40].rpartition("\n")[0]
    if not kept:
        return shortened(text, most)
    left_out = text[len(kept) :].count("\n")
    return f"{kept}\n    and {left_out:,} more"
