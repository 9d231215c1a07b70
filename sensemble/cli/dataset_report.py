"""This module prints the description of a dataset."""

from typing import TYPE_CHECKING, Any

from sensemble.cli.console import say
from sensemble.core.errors import counted, listing

if TYPE_CHECKING:
    from sensemble.data.dataset import Dataset

_EXAMPLES = 6


def describe(data: "Dataset") -> None:
    """Print a dataset's size, sensors, classes, folds and warnings."""
    facts = data.summary()
    shortest, longest = facts["frames"].values()
    missing = [sensor["missing_in"] for sensor in facts["sensors"]]
    sensors = [
        f"{sensor}, missing in {counted(count, 'clip')}" if count else str(sensor)
        for sensor, count in zip(data.clips.sensors, missing, strict=True)
    ]
    within = "".join(f", within each '{column}'" for column in data.keys.within)
    origin = data.facts.get("label_origin")
    lines = {
        "clips": f"{len(data):,} to train on, {facts['test_samples']:,} to test",
        "parent": facts["changes"] and _changes(data.parent, **facts["changes"]),
        "frames": longest and (shortest if shortest == longest else f"{shortest} to {longest}"),
        "windows": data.windowing and f"one every {counted(data.windowing.stride, 'frame')}",
        "sensors": f"\n{'':11}".join(sensors) or "none: it serves imported predictions",
        "ids": f"from '{data.keys.id}'{within}" if data.keys.id else "",
        "pattern": facts["pattern"],
        "labels": f"from {origin}" if origin else data.keys.label and f"from '{data.keys.label}'",
        "time": f"from '{data.keys.time}'" if data.keys.time else "",
        "rate": facts["rate"] and f"{facts['rate']:g} frames a second",
        "classes": f"{len(data.classes)}: {listing(data.classes, most=8)}",
        "counts": _counts(facts["class_counts"]),
        "groups": listing(
            f"{name} ({len(classes)} classes)" for name, classes in data.class_groups.items()
        ),
        "by clip": listing(facts["columns"], most=12),
        "by frame": listing(facts["annotations"], most=12),
        "unused": listing(facts["unused_columns"], most=12),
        "folds": _folds(data, facts),
        "scores": f"{data.metric.name}, on {data.population}",
        "baseline": f"{facts['baseline']:.4f}, by always guessing",
    }
    say(data.title, "bold")
    for title, text in lines.items():
        if text:
            say(f"  {title:<8} {text}")
    for note in data.notes:
        say(note, "yellow")


def examples(data: "Dataset") -> list[dict[str, Any]]:
    """Describe a few clips from all over the dataset."""
    from sensemble.data.windows import RECORDING

    rows = sorted({round(step * (len(data) - 1) / (_EXAMPLES - 1)) for step in range(_EXAMPLES)})
    subjects = None if data.group_column == RECORDING else data.groups
    return [
        {
            "id": str(data.ids[row]),
            "label": data.classes[data.labels[row]],
            "subject": None if subjects is None else str(subjects[row]),
            "frames": int(data.clips.lengths[row]),
        }
        for row in rows
    ]


def preview(data: "Dataset") -> None:
    """Print what a dry run found."""
    describe(data)
    clips = examples(data)
    cells = [[str(cell if cell is not None else "-") for cell in clip.values()] for clip in clips]
    widths = [max(map(len, column)) for column in zip(clips[0], *cells, strict=True)]
    say()
    for row in (list(clips[0]), *cells):
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    say("\nNothing was stored. To add the dataset, run this again without --dry-run.")


def _changes(parent: str | None, added: int, relabelled: dict[str, list[str]]) -> str:
    clips, labels = counted(added, "clip"), counted(len(relabelled), "label")
    return f"{parent}, with {clips} added and {labels} changed. Old clips keep their folds."


def _counts(counts: dict[str, int]) -> str:
    """List the class sizes, largest first, leaving out the middle of a long list."""
    if len(sizes := set(counts.values())) == 1:
        return f"{counted(sizes.pop(), 'clip')} of each class"
    ranked = sorted(counts, key=lambda name: -counts[name])
    entries = [f"{name}: {counts[name]:,}" for name in ranked]
    return ", ".join(entries if len(entries) <= 10 else [*entries[:5], "...", *entries[-4:]])


def _folds(data: "Dataset", facts: dict[str, Any]) -> str:
    text = f"{facts['folds']} of {listing(facts['fold_sizes'], most=10)} clips"
    if data.folds_keep_groups_apart:
        text += f", grouped by '{data.group_column}' ({counted(facts['groups'], 'group')})"
    elif data.group_column is None:
        text += ", not grouped by subject"
    else:
        text += f", which share values of '{data.group_column}'"
    lines = [text]
    if facts["train_only"]:
        lines.append(f"{counted(facts['train_only'], 'clip')} in fold -1: trained on, never scored")
    if unused := facts["unused_groups"]:
        names = listing(f"'{name}'" for name in unused)
        lines.append(f"not used, but could be the group: {names} (choose one with --group)")
    return f"\n{'':11}".join(lines)
