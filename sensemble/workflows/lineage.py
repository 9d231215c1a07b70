"""Traces a run, a blend or an export to its members, recipes, code, data files and score."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from sensemble.core.errors import SensembleError
from sensemble.core.secrets import starred_setting
from sensemble.core.settings import read_yaml
from sensemble.data.dataset import Dataset
from sensemble.platform.storage.catalog import Catalog
from sensemble.platform.storage.tags import DIFF_FILE, RECIPE_FILE
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.provenance import code_of
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.serving.spec import Spec
from sensemble.workflows import lineage_text
from sensemble.workflows.promote import is_champion

LINEAGE_FILE = "lineage.json"
Facts = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Lineage:
    """Says what a run, a blend or an export is, and where it came from. Print it to read it.

    Attributes:
        name: Its name.
        kind: "run" or "blend".
        version: Its version in the registry, or None.
        run_id: The id of its run in MLflow.
        champion: Whether it is the champion. For an export, whether it was when it was exported.
        tags: Your tags. An export has none.
        note: Your note, or None. An export has none.
        score: The `metric` and the `population` that it holds for. A run has its `status`, `cv`,
            `oof` and `folds`, and a blend its `estimate` and `interval`.
        data: The dataset's `name`, `fingerprint`, `clips`, `parent` and the `files` that it was
            read from.
        code: The `command`, the git `commit`, the `changed_files` and the packages' `versions`,
            each None if it was not recorded, and the path of the stored `diff` if there is one.
        recipe: The recipe of a run that Sensemble trained, or None. Plug-ins are listed by name.
        params: The settings of a run that you trained yourself.
        metrics: The last value of each metric that was logged to a run.
        artifacts: The names of the files that were logged to a run or to its folds.
        members: The lineage of each run in a blend.
        weight: A member's share of its blend, or None.
        used_by: The blends that have this run as a member.
        promotions: The fields of each `Promotion` that made it the champion.
        uri: The address by which MLflow loads a blend, or None.
        folder: The folder of an export, or None.
    """

    name: str
    kind: str
    version: int | None = None
    run_id: str | None = None
    champion: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    note: str | None = None
    score: Facts = field(default_factory=dict)
    data: Facts = field(default_factory=dict)
    code: Facts = field(default_factory=dict)
    recipe: Facts | None = None
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    artifacts: list[str] = field(default_factory=list)
    members: list["Lineage"] = field(default_factory=list)
    weight: float | None = None
    used_by: list[str] = field(default_factory=list)
    promotions: list[Facts] = field(default_factory=list)
    uri: str | None = None
    folder: str | None = None

    def summary(self) -> Facts:
        """Describe it, as `sensemble show --json` does.

        Returns:
            Its fields, as plain values. A metric that is not finite is None.
        """
        return json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None)

    def __repr__(self) -> str:
        return lineage_text.described(self.summary())

    @classmethod
    def _parse(cls, facts: Facts) -> Self:
        return replace(cls(**facts), members=list(map(cls._parse, facts["members"])))


def trace(experiment: Experiment, record: Run | SavedBlend) -> Lineage:
    """Trace a run or a blend of the workspace, with its place in the registry."""
    history = [change for change in experiment.registry.history() if change.run_id == record.run_id]
    lineage = replace(_origins(experiment, record), promotions=list(map(asdict, history)))
    if isinstance(record, SavedBlend):
        return replace(lineage, uri=experiment.registry.uri(record.registered_name, record.version))
    users = [
        blend.name
        for blend in experiment.blends()
        if any(member.run_id == record.run_id for member, _ in blend.tree.shares())
    ]
    in_folds = (name for fold in record.started_folds for name in record.artifacts(fold))
    files = [*record.artifacts(), *(f"{name} (by fold)" for name in dict.fromkeys(in_folds))]
    if DIFF_FILE in record.entry.files:
        lineage.code["diff"] = str(record.path(DIFF_FILE))
    return replace(lineage, metrics=record.metrics, artifacts=files, used_by=users)


def write_for_export(folder: Path, experiment: Experiment, record: Run | SavedBlend) -> None:
    """Write the lineage into an export, which strangers may read."""
    text = json.dumps(_for_strangers(_origins(experiment, record)).summary(), indent=1)
    (folder / LINEAGE_FILE).write_text(text, encoding="utf-8")


def is_export(folder: Path) -> bool:
    """Return whether `export` wrote this folder."""
    return (folder / "MLmodel").is_file() and (folder / "data" / "blend").is_dir()


def trace_export(folder: Path) -> Lineage:
    """Trace an export from its own files, without running any of its code."""
    if not is_export(folder):
        raise SensembleError(f"'{folder}' is not a folder that `sensemble export` wrote.")
    if not (file := folder / LINEAGE_FILE).exists():
        return replace(_from_the_model_alone(folder), folder=str(folder))
    try:
        return replace(Lineage._parse(json.loads(file.read_bytes())), folder=str(folder))
    except (KeyError, TypeError, ValueError):
        raise SensembleError(f"{file} is damaged. Copy the export again.") from None


def _origins(experiment: Experiment, record: Run | SavedBlend) -> Lineage:
    data, is_first = experiment.data, is_champion(experiment, record.run_id)
    if isinstance(record, Run):
        return replace(_of_run(data, record), champion=is_first, data=_of_data(experiment))
    members = []
    for member, share in record.tree.shares():
        listed = experiment.named(str(member.run_id))  # with its present name
        run = (
            listed.for_output(member.output)
            if isinstance(listed, Run)
            else experiment.member(member)
        )
        members.append(replace(_of_run(data, run), weight=share))
    blend = record.blend
    score = blend.scores.model_dump(mode="json")
    score |= {"method": blend.method, "temperature": blend.temperature}
    return replace(
        _named(record), champion=is_first, score=score, data=_of_data(experiment), members=members
    )


def _named(record: Run | SavedBlend) -> Lineage:
    kind = "run" if isinstance(record, Run) else "blend"
    lineage = Lineage(record.name, kind, record.version, record.run_id, tags=record.user_tags)
    return replace(lineage, note=record.note, code=code_of(record.tags))


def _of_run(data: Dataset, run: Run) -> Lineage:
    score: Facts = {
        "metric": data.for_head(run.output.head).metric.name,
        "population": data.population,
        "view": run.output.view,
        "head": run.output.head,
        "status": run.status,
        "error": run.error,
        "may_be_optimistic": run.may_be_optimistic,
    }
    if run.fold_scores:
        score |= {"cv": run.cv, "oof": run.oof, "folds": list(run.fold_scores.values())}
    if run.has_recipe:
        return replace(_named(run), score=score, recipe=_recipe_in(run.path(RECIPE_FILE)))
    return replace(_named(run), score=score, params=dict(sorted(run.params.items())))


def _recipe_in(file: Path) -> Facts:
    recipe = read_yaml(file)
    return recipe | {"plugins": [plugin["file"] for plugin in recipe.get("plugins", ())]}


def _of_data(experiment: Experiment) -> Facts:
    data = experiment.data
    return {
        "name": data.title,
        "fingerprint": data.fingerprint,
        "clips": len(data),
        "folds": len(data.folds),
        "parent": Catalog(experiment.folder).parent_of(data),
        "files": data.files,
    }


def _for_strangers(lineage: Lineage) -> Lineage:
    """Leave out what was written for colleagues, and the folders that show whose machine it was."""
    files = [
        file | {"path": PureWindowsPath(file["path"]).name}  # which splits at both kinds of slash
        for file in lineage.data.get("files", ())
    ]
    return replace(
        lineage,
        tags={},
        note=None,
        code=lineage.code | {"command": None},
        params={key: starred_setting(key, value) for key, value in lineage.params.items()},
        data=lineage.data and lineage.data | {"files": files},
        members=list(map(_for_strangers, lineage.members)),
    )


def _from_the_model_alone(folder: Path) -> Lineage:
    """Trace an export that has no lineage file, as those of the first release."""
    about, spec = read_yaml(folder / "MLmodel")["metadata"], Spec.read(folder / "data" / "blend")
    members = []
    for member, share in spec.tree.shares():
        file = folder / "data" / "blend" / str(member.run_id) / RECIPE_FILE
        recipe = _recipe_in(file) if file.exists() else None
        identity = member.run, "run", member.version, member.run_id
        members.append(Lineage(*identity, recipe=recipe, weight=share))
    name, version = about.pop("name"), about.pop("version")
    data = {"name": about.pop("data"), "fingerprint": spec.layout.fingerprint}
    kind = "blend" if "estimate" in about else "run"
    return Lineage(name, kind, version, score=about, data=data, members=members)
