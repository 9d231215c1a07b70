"""Keeps a command's output from overwriting the user's files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .atomic import replacing
from .errors import SensembleError, option


def require_apart(outputs: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
    """Refuse an output that is also an input or another output of the command."""
    for number, output in enumerate(outputs):
        for what, others in {"input": inputs, "other output": outputs[:number]}.items():
            if output.resolve() in [path.resolve() for path in others]:
                raise SensembleError(
                    f"The output would replace the {what} '{output}'. Choose another name."
                )


def holds_something(path: Path) -> bool:
    """Return whether `path` is a file that is not empty."""
    return path.is_file() and path.stat().st_size > 0


def would_replace(path: Path) -> SensembleError:
    """Build the error for an output path that holds a file which the command did not write."""
    return SensembleError(
        f"'{path}' exists, and is not a file that this command wrote. Choose another name, or "
        f"replace it with {option('force', True)}."
    )


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield the path to write to, so that `path` appears atomically.

    A pipe or a terminal is written to directly.
    """
    if path.exists() and not path.is_file():
        yield path
    else:
        with replacing(path) as draft:
            yield draft
