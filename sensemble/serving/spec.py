"""All that must be known to run a blend, as it stands in `model.json`."""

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
_SEAL = "checksum"
"""The key of the fingerprint of all the other keys."""


@dataclass(frozen=True)
class Committee:
    """The models of one member, whose answers are averaged. Each file is `RUN_ID/NAME`."""

    recipe: str
    weights: list[str]


@dataclass(frozen=True)
class Spec:
    layout: Layout
    tree: Node
    committees: dict[str, Committee]
    """By `committee_key`. A member that was imported has none."""
    profile: Profile
    """What the training clips looked like."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Of the committees' files. Earlier releases stored none."""

    @property
    def without_models(self) -> list[str]:
        members = (
            its for its, _ in self.tree.shares() if committee_key(its) not in self.committees
        )
        return sorted({its.output.qualify(its.run) for its in members})

    def save(self, folder: Path) -> None:
        fields = {
            "layout": self.layout.to_json(),
            "tree": self.tree.model_dump(mode="json", exclude_defaults=True),
            "committees": {key: asdict(its) for key, its in self.committees.items()},
            "profile": {name: asdict(sensor) for name, sensor in self.profile.items()},
            "checksums": self.checksums,
        }
        sealed = fields | {_SEAL: fingerprint(fields)}
        (folder / SPEC_FILE).write_text(json.dumps(sealed, indent=1), encoding="utf-8")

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
        """Read the spec alone."""
        try:
            fields = json.loads((folder / SPEC_FILE).read_bytes())
        except ValueError as error:
            raise _damaged(folder / SPEC_FILE) from error
        if _SEAL in fields and fields.pop(_SEAL) != fingerprint(fields):
            raise _damaged(folder / SPEC_FILE)
        tree = TreeFile.parse({"tree": fields["tree"]}, SPEC_FILE).tree
        committees = {key: Committee(**its) for key, its in fields["committees"].items()}
        profile = {name: SensorProfile(**each) for name, each in fields.get("profile", {}).items()}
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


def committee_key(member: Member) -> str:
    """The same for all the views and heads that the same models serve."""
    return "-".join(map(str, [member.run_id, *member.folds]))
