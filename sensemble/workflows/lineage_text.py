"""Words a lineage as the text that `show` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

from sensemble.core.errors import counted, listing
from sensemble.core.settings import flatten
from sensemble.ensemble.blend import PESSIMISTIC
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output, common_view

Facts = Mapping[str, Any]
_MOST_SETTINGS = 12
_MAIN_KEYS = ("model.", "epochs", "batch_size", "optimizer.kind", "optimizer.lr", "seed", "plugins")


def described(lineage: Facts) -> str:
    """Give the title, and below it the sections."""
    lines = [title(lineage)]
    for label, paragraph in sections(lineage).items():
        lines += [f"  {'' if at else label:<10} {line}" for at, line in enumerate(paragraph)]
    # Text from a file or a teammate must not be able to steer the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def title(lineage: Facts) -> str:
    """Say what it is, in one line."""
    version = f", version {lineage['version']}" if lineage["version"] else ""
    name = common_view(map(_output, lineage["members"])).qualify(f"'{lineage['name']}'")
    words = f"{lineage['kind'].capitalize()} {name}{version}"
    if lineage["folder"]:
        words += f", exported to {lineage['folder']}"
    if lineage["champion"]:
        words += ": the champion at that time" if lineage["folder"] else ": the champion"
    return words


def sections(lineage: Facts) -> dict[str, list[str]]:
    """Give the lines of a labelled paragraph for each fact that is known."""
    paragraphs = {
        "Score": _score(lineage["score"]),
        "Tags": [_pairs(lineage["tags"], len(lineage["tags"]))],
        "Note": (lineage["note"] or "").splitlines(),
        "Members": _members(lineage["members"]),
        "Recipe": [_recipe(lineage["recipe"])],
        "Params": [_pairs(lineage["params"])],
        "Metrics": [_pairs(lineage["metrics"])],
        "Artifacts": [listing(lineage["artifacts"], _MOST_SETTINGS)],
        "Code": _code(lineage["code"]),
        "Data": _data(lineage["data"]),
        "Used by": [listing(lineage["used_by"], _MOST_SETTINGS)],
        "Promoted": [_promotion(change) for change in lineage["promotions"]],
        "MLflow": [lineage["uri"], lineage["run_id"] and f"run {lineage['run_id']}"],
    }
    known = {label: list(filter(None, lines)) for label, lines in paragraphs.items()}
    return {label: lines for label, lines in known.items() if lines}


def _score(score: Facts) -> list[str]:
    if not score:
        return []
    measure = f"{score['metric']} on {score['population']}"
    if "estimate" in score:
        interval = score["interval"] and "95% interval {:.4f} to {:.4f}".format(*score["interval"])
        guess = score.get("baseline")
        baseline = None if guess is None else f"always guessing {guess:.4f}"
        gap = score.get("calibration_error")
        calibration = None if gap is None else f"calibration error {gap:.4f}"
        uncorrected = "; ".join(score.get("uncorrected", ()))
        return [
            f"{score['estimate']:.4f} estimated {measure}",
            "; ".join(filter(None, [interval, baseline, calibration])),
            PESSIMISTIC if score.get("may_be_pessimistic") else "",
            uncorrected and f"Not corrected for: {uncorrected}.",
        ]
    status = ": ".join(filter(None, [score["status"], score["error"]]))
    if "cv" not in score:
        return [f"No fold has finished. The run is {status}"]
    folds = listing((f"{value:.4f}" for value in score["folds"]), _MOST_SETTINGS)
    caveat = "It may be optimistic: its folds are unverified, or it stopped on the validation fold."
    return [
        f"{score['cv']:.4f} CV {measure}, {status}",
        f"by fold {folds}",
        caveat if score["may_be_optimistic"] else "",
    ]


def _members(members: Sequence[Facts]) -> list[str]:
    lines = []
    for member in sorted(members, key=lambda member: -member["weight"]):
        score = member["score"]
        output = [part for part in astuple(_output(member)) if part not in (ALL_SENSORS, LABEL)]
        facts: list[Any] = [
            f"{member['name']} ({', '.join(output)})" if output else member["name"],
            member["version"] and "@" not in member["name"] and f"version {member['version']}",
            "cv" in score and f"CV {score['cv']:.4f}",
            _commit(member["code"]),
        ]
        lines.append(f"{member['weight']:.3f}  {', '.join(filter(None, facts))}")
        if settings := _recipe(member["recipe"]) or _pairs(member["params"], 6):
            lines.append(f"       {settings}")
    return lines


def _output(member: Facts) -> Output:
    score = member["score"]
    return Output(score.get("view") or ALL_SENSORS, score.get("head") or LABEL)


def _recipe(recipe: Facts | None) -> str:
    """Name a recipe's main keys. `--json` has them all."""
    values = flatten(recipe or {})
    main = {
        key: value
        for start in _MAIN_KEYS
        for key, value in values.items()
        if key == start + "kind" or (key == start and value != []) or key == start + "backbone"
    }
    return _pairs(main)


def _code(code: Facts) -> list[Any]:
    if not code:
        return []
    changed = code["changed_files"]
    versions = ", ".join(f"{name} {number}" for name, number in code["versions"].items())
    return [
        code["command"],
        _commit(code) or "No git commit is on record.",
        changed and f"changed: {listing(changed, _MOST_SETTINGS)}",
        code.get("diff") and f"diff: {code['diff']}",
        versions,
    ]


def _commit(code: Facts) -> str | None:
    if not code.get("commit"):
        return None
    changed = code["changed_files"]
    return f"commit {code['commit'][:12]}" + (
        f" with {counted(len(changed), 'changed file')}" if changed else ""
    )


def _data(data: Facts) -> list[str]:
    sizes = [counted(data[key], key[:-1]) for key in ("clips", "folds") if key in data]
    parent = data.get("parent") and f"child of {data['parent']}"
    facts = [data["name"], *sizes, parent, f"fingerprint {data['fingerprint']}"]
    files = [
        f"{file['role']}: {file['path']}, "
        + (f"{counted(file['count'], 'file')}, " if file["count"] > 1 else "")
        + f"{file['bytes']:,} bytes, checksum {file['checksum']}"
        for file in data.get("files", ())
    ]
    return [", ".join(filter(None, facts)), *(files or ["No files are on record for it."])]


def _promotion(change: Facts) -> str:
    how = "by a rollback" if change["action"] == "rollback" else ""
    when = change["time"] or "at a time that is not on record"
    words = " ".join(filter(None, [when, how, change["user"] and f"({change['user']})"]))
    return ": ".join(filter(None, [words, change["reason"]]))


def _pairs(values: Facts, most: int = _MOST_SETTINGS) -> str:
    shown = {
        key: f"{value:.4g}" if isinstance(value, float) else value for key, value in values.items()
    }
    return listing((f"{key}={value}" for key, value in shown.items()), most)
