"""Stars out the secrets in a command line or a setting, before either is stored."""

import re
import shlex
from collections.abc import Sequence
from numbers import Real

from .errors import SECRET_PARAMETER, redacted

STARS = "***"
_SURELY_SECRET = re.compile(
    r"pass(word|wd|phrase)|pwd|secret|(api|access|private)[-_]?key|credential|auth$|jwt$"
    r"|(?<!cls_|pad_|sep_|bos_|eos_|unk_)(?<!mask_|lass_)token$",
    re.IGNORECASE,
)
_SHORTEST_TOKEN, _SWITCHES = 12, ("", "true", "false", "none")
_KNOWN_TOKEN = re.compile(
    r"\b(?:(?:hf|gh[pousr]|github_pat|glpat|xox[abp]|sk|wandb_v1)[-_](?=\S*[A-Z\d])[\w-]{20,}"
    r"|A[KS]IA[A-Z\d]{16}|eyJ[\w-]+\.[\w-]+\.[\w-]+)|(?<=Bearer )\S+|(?<=Basic )[\w+/=]{12,}"
)
_NAMED_VALUE = re.compile(
    rf"""(?<![\w.-])({SECRET_PARAMETER.pattern})(["']?\s*[=:]\s*["']?)([^\s"',&}}]+)""", re.I
)


def starred_command(words: Sequence[str]) -> str:
    """Join a command's words, hiding the values of options such as `--token` or `password=`."""
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        name, equals, _ = word.partition("=")
        is_value = before.startswith("-") and not word.startswith("--")
        if is_value and _names_a_secret(before):
            shown.append(STARS)
        elif equals and _names_a_secret(name):
            shown.append(f"{shlex.quote(name)}={STARS}")
        else:
            shown.append(shlex.quote(_starred_text(word)))
    return " ".join(shown)


def starred_setting(name: str, value: object) -> str:
    """Give a setting as text. `cls_token=True` and `sort_key="time"` are no secrets."""
    return STARS if _is_secret(name, value) else _starred_text(str(value))


def _names_a_secret(name: str) -> bool:
    return bool(SECRET_PARAMETER.fullmatch(name) or name.lower().endswith("passphrase"))


def _is_secret(name: str, value: object) -> bool:
    is_switch = value is None or isinstance(value, bool) or str(value).lower() in _SWITCHES
    if is_switch or not _names_a_secret(name.replace(" ", "_")):
        return False
    if isinstance(value, Real):  # such as `samples_per_token`
        return bool(re.search("pass(word|wd|phrase)|pwd", name, re.IGNORECASE))
    return bool(_SURELY_SECRET.search(name)) or len(str(value)) >= _SHORTEST_TOKEN


def _starred_text(text: str) -> str:
    def starred(pair: re.Match[str]) -> str:
        return pair[1] + pair[2] + STARS if _is_secret(pair[1], pair[3]) else pair[0]

    return _NAMED_VALUE.sub(starred, _KNOWN_TOKEN.sub(STARS, redacted(text)))
