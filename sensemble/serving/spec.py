"""Reads and writes `model.json`, which describes everything that is needed to run a blend."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from ..core.checksums import DamagedFileError, current_checksum
from ..core.hashing import fingerprint
from ..data.layout import Layout
from ..data.quality.profile import Profile, SensorProfile
from ..ensemble.tree import Member, Node, TreeFile

SPEC_FILE = "model.json"
_CHECKSUM_KEY = "checksum"
"""This key holds the fingerprint of all the other keys."""


@dataclass(frozen=True)
class FoldModels:
    """The files of one member's fold models, whose probabilities are averaged.

    Each file is named `RUN_ID/NAME`.
    """

    recipe: str
    weights: list[str]


@dataclass(frozen=True)
class Spec:
    """A blend's tree, the dataset's sensors and classes, and the files of the members' models."""

    layout: Layout
    tree: Node
    committees: dict[str, FoldModels]
    """Maps `fold_models_key` to a member's models. An imported member has no entry."""
    profile: Profile
    """Statistics of the training clips, against which new clips are checked."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Maps each of the members' files to its checksum. Earlier releases stored none."""

    @property
    def without_models(self) -> list[str]:
        """List the members that were imported as predictions, and so have no model to run."""
        members = (
            member
            for member, _ in self.tree.shares()
            if fold_models_key(member) not in self.committees
        )
        return sorted({member.output.qualify(member.run) for member in members})

    def save(self, folder: Path) -> None:
        """Write `model.json` into `folder`, with a checksum of its content."""
        fields = {
            "layout": self.layout.to_json(),
            "tree": self.tree.model_dump(mode="json", exclude_defaults=True),
            "committees": {key: asdict(committee) for key, committee in self.committees.items()},
            "profile": {name: asdict(sensor) for name, sensor in self.profile.items()},
            "checksums": self.checksums,
        }
        with_checksum = fields | {_CHECKSUM_KEY: fingerprint(fields)}
        (folder / SPEC_FILE).write_text(json.dumps(with_checksum, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the spec of an export, and check the members' files that lie beside it."""
        spec = cls.read(folder)
        for name, expected in spec.checksums.items():
            if current_checksum(folder / name) != expected:
                raise _damaged(folder / name)
        return spec

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the spec without checking the members' files."""
        try:
            fields = json.loads((folder / SPEC_FILE).read_bytes())
        except ValueError as error:
            raise _damaged(folder / SPEC_FILE) from error
        if _CHECKSUM_KEY in fields and fields.pop(_CHECKSUM_KEY) != fingerprint(fields):
            raise _damaged(folder / SPEC_FILE)
        tree = TreeFile.parse({"tree": fields["tree"]}, SPEC_FILE).tree
        committees = {key: FoldModels(**files) for key, files in fields["committees"].items()}
        profile = {
            name: SensorProfile(**sensor) for name, sensor in fields.get("profile", {}).items()
        }
        return cls(
            Layout.from_json(fields["layout"]),
            tree,
            committees,
            profile,
            fields.get("checksums", {}),
        )


def _damaged(file: Path) -> DamagedFileError:
    return DamagedFileError(
        f"{file} is missing or damaged: it does not match the checksum that it was saved with. "
        "Copy the model again, or make it anew with `sensemble export` or `sensemble blend`."
    )


def fold_models_key(member: Member) -> str:
    """Return the key of a member's models, which all their views and heads share."""
    return "-".join(map(str, [member.run_id, *member.folds]))
