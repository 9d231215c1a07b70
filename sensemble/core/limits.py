"""Limits on the size of input, set far above real use so that absurd input is refused at once."""

from dataclasses import dataclass

from .errors import SensembleError


@dataclass(frozen=True)
class Limit:
    """The largest allowed count of something, and the noun by which messages call it."""

    most: int
    what: str

    def check(self, count: int, origin: object) -> None:
        """Raise an error that names `origin` if `count` is over the limit."""
        if count > self.most:
            raise SensembleError(
                f"{origin} has {count:,} {self.what}, and the limit is {self.most:,}."
            )


BYTES = Limit(10**12, "bytes")
FILES = Limit(5_000_000, "files")
NESTING = Limit(3, "levels of zips inside zips")
COLUMNS = Limit(20_000, "columns")
CLIPS = Limit(5_000_000, "clips")
VALUES_PER_CLIP = Limit(10**9, "values in one clip")
CLASSES = Limit(10_000, "classes")
FOLDS = Limit(1_000, "folds")
CHARACTERS = Limit(1_000, "characters in one id, label or other fact about a clip")
YAML_BYTES = Limit(10**6, "bytes of YAML")
YAML_VALUES = Limit(100_000, "values or more")
MOST_FRAMES = MOST_TRIALS = 1_000_000
MOST_SEEDS = 1_000
