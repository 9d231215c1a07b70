"""How a dataset reads in the terminal."""

from typing import TYPE_CHECKING

from sensemble.cli.console import say
from sensemble.core.errors import counted, listing

if TYPE_CHECKING:
    from sensemble.core.dataset import Dataset


def describe(data: "Dataset") -> None:
    facts = data.summary()
    shortest, longest = facts["frames"].values()
    folds = f"{facts['folds']} of {listing(facts['fold_sizes'], most=10)} clips"
    if data.folds_keep_groups_apart:
        folds += f", grouped by '{data.group_column}' ({counted(facts['groups'], 'group')})"
    elif data.group_column is None:
        folds += ", not grouped: the data names no subjects"
    else:
        folds += f", which share values of '{data.group_column}'"
    missing = [sensor["missing_in"] for sensor in facts["sensors"]]
    sensors = [
        f"{sensor}, missing in {counted(count, 'clip')}" if count else str(sensor)
        for sensor, count in zip(data.clips.sensors, missing, strict=True)
    ]
    lines = {
        "clips": f"{len(data):,} to train on, {facts['test_samples']:,} to test",
        "frames": longest and (shortest if shortest == longest else f"{shortest} to {longest}"),
        "windows": data.windowing and f"one every {counted(data.windowing.stride, 'frame')}",
        "sensors": f"\n{'':11}".join(sensors) or "none: it serves imported predictions",
        "ids": f"from '{data.keys.id}'" if data.keys.id else "",
        "labels": f"from '{data.keys.label}'" if data.keys.label else "",
        "time": f"from '{data.keys.time}'" if data.keys.time else "",
        "classes": f"{len(data.classes)}: {listing(data.classes, most=8)}",
        "groups": listing(
            f"{name} ({len(its)} classes)" for name, its in data.class_groups.items()
        ),
        "by clip": listing(facts["columns"], most=12),
        "by frame": listing(facts["annotations"], most=12),
        "unused": listing(facts["unused_columns"], most=12),
        "folds": folds,
        "scores": f"{data.metric.name}, on {data.population}",
    }
    say(data.title, "bold")
    for title, text in lines.items():
        if text:
            say(f"  {title:<8} {text}")
    for note in data.notes:
        say(note, "yellow")
