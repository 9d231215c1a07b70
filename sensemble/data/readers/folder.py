"""Reads a folder of recordings. Their facts come from a pattern, an index or the folders' names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...core.errors import SensembleError, counted, listing, option
from ..columns import Keys, find_column
from ..source import Source
from . import index_table
from .formats.edge_impulse import LABELS_FILE, read_labels_file
from .long_table import label_column
from .paths.grouping import Recording, grouped, short_names
from .paths.inventory import File
from .paths.patterns import SENSOR, field_names, matches
from .paths.proposal import LABEL, TAKE, is_plain, proposed_pattern
from .reading import Reading
from .recording_files import read_files
from .sifting import data_files, without_side_tables
from .tables.column_names import named
from .tables.table import Table

_INDEX_NAMES = ("index", "labels", "metadata", "meta", "recordings", "manifest")


def recognises(path: Path, reading: Reading) -> bool:
    """Accept any folder, so this layout comes after the other layouts of folders."""
    return path.is_dir()


def read(path: Path, reading: Reading) -> Source:
    """Read a folder by the pattern or its index table, and otherwise by its subfolders."""
    files = reading.inventory.files(path)
    if source := read_by_pattern(str(path), files, reading):
        return source
    if index := _index(files, reading):
        return index_table.read_index(*index, reading)
    files = data_files(str(path), files, reading)
    if len(files) == 1 and "/" not in files[0].name and not reading.keys.has_legacy_rules:
        from .layouts import read_path

        reading.inventory.use([files[0].path])
        return read_path(files[0].path, reading)
    return read_unaided(str(path), files, reading)


def read_by_pattern(origin: str, files: Sequence[File], reading: Reading) -> Source | None:
    """Read the files that the pattern matches. Later input that it does not fit gives None."""
    if (pattern := reading.files.pattern) is None:
        return None
    is_later_input = reading.sensors is not None
    if not (found := matches(pattern, files, is_later_input)):
        if is_later_input:
            return None
        raise SensembleError(
            f"{option('pattern', pattern)} matches none of the {counted(len(files), 'file')} in "
            f"{origin}, such as {listing((file.name for file in files), most=3)}."
            + _sentence(_proposal(data_files(origin, files, reading), reading))
        )
    unmatched = {file.path for file in files} - {match.file.path for match in found}
    reading.inventory.skip(unmatched, "does not match the pattern")
    usable = set(data_files(origin, [match.file for match in found], reading))
    like = reading.keys.like or Keys()
    label = find_column("", found[0].facts, None, [reading.keys.label or like.label or LABEL])
    hidden = (label or LABEL) if reading.hides_labels else None
    recordings = grouped([match for match in found if match.file in usable], hidden)
    if hidden:  # or the order of the clips would reveal their classes
        recordings.sort(key=lambda recording: recording.id)
    source = read_files(origin, recordings, None, reading)
    notes = list(source.notes)
    if uneven := [recording.id for recording in recordings if recording.skips_frames]:
        notes.append(
            f"Recordings whose frames skip numbers, and were put end to end: {listing(uneven)}."
        )
    return replace(source, label_origin="the paths" if label else None, notes=notes)


def read_unaided(origin: str, files: list[File], reading: Reading) -> Source:
    """Read files without a pattern. Where their names hold facts, use or propose one."""
    pattern = None if reading.keys.has_legacy_rules else _proposal(files, reading)
    is_later_input = reading.sensors is not None
    if pattern and (SENSOR in field_names(pattern) if is_later_input else is_plain(pattern, files)):
        with_pattern = replace(reading, files=replace(reading.files, pattern=pattern))
        if source := read_by_pattern(origin, files, with_pattern):
            return replace(source, file_options=source.file_options or with_pattern.files)
    proposal = "" if is_later_input else _sentence(pattern)
    try:
        source = _by_folders(origin, files, pattern, reading)
    except SensembleError as error:
        raise SensembleError(f"{error}{proposal}") from error
    fields = set(field_names(pattern or "")) - {TAKE}
    adds_nothing = source.label_origin and fields == {LABEL} and str(pattern).startswith("{label}/")
    return replace(source, proposal="" if adds_nothing else proposal)


def _by_folders(origin: str, files: list[File], pattern: str | None, reading: Reading) -> Source:
    depths = Counter(file.name.count("/") for file in files)
    if depths[0] < depths[1]:
        on_top = [file.path for file in files if "/" not in file.name]
        reading.inventory.skip(on_top, "lies outside the folders of the classes")
        files, depths[0] = [file for file in files if "/" in file.name], 0
    has_sensor_files = pattern is not None and SENSOR in field_names(pattern)
    is_labelled = bool(reading.spans) or _has_label_column(files[0], reading)
    is_nested = len(+depths) > 1 or max(+depths) > 1
    if has_sensor_files or (is_nested and not (is_labelled or reading.sensors)):
        raise SensembleError(
            f"It is unclear what the folders and files of {origin} stand for, such as "
            f"{files[0].name} and {files[-1].name}."
            + ("" if pattern else f" Say so with {option('pattern', '{label}/{}')} or the like.")
        )
    files = without_side_tables(files, reading)
    asked = reading.keys.label or (reading.keys.like or Keys()).label
    in_files = reading.spans or (asked and _has_label_column(files[0], reading, asked))
    are_classes = depths[1] and not is_nested and not in_files
    ids = short_names([file.root / file.name for file in files], reading.hides_labels)
    pairs = list(zip(ids, files, strict=True))
    if reading.hides_labels and are_classes:  # or the order of the clips would reveal their classes
        pairs.sort(key=lambda pair: pair[0])
    labels = [file.name.partition("/")[0] for _, file in pairs] if are_classes else None
    recordings = [Recording(id, {"": [file.path]}) for id, file in pairs]
    source = read_files(origin, recordings, labels, reading)
    return replace(source, label_origin="the folders' names" if are_classes else None)


def _index(files: Sequence[File], reading: Reading) -> tuple[Table, list[Path]] | None:
    on_top = [file.path for file in files if "/" not in file.name]
    tables = [
        path
        for path in on_top
        if path.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
    ]
    for path in on_top:
        if path.name == LABELS_FILE:
            return read_labels_file(path, bool(reading.spans)), [path]
    for path in tables:
        if path.stem.lower() in _INDEX_NAMES or len(tables) < min(4, len(files)):
            try:
                table = reading.inventory.content(path)
            except SensembleError:  # which is reported when the folder is read
                continue
            if isinstance(table, Table) and index_table.is_index(table):
                return table, [path]
    return None


def _has_label_column(file: File, reading: Reading, name: str | None = None) -> bool:
    table = reading.inventory.content(file.path)
    if not isinstance(table, Table):
        return reading.keys.label is not None
    table = named(table, reading) if reading.files.columns else table
    if name := name or reading.keys.label:
        return find_column("", table.columns, None, [name]) is not None
    return label_column(table, Keys(like=reading.keys.like)) is not None


def _proposal(files: Sequence[File], reading: Reading) -> str | None:
    if len(files) < 2:
        return None
    example = files[len(files) // 2]
    content = reading.inventory.content(example.path)
    if isinstance(content, Table):
        # Without a header, a column of several words can only be the labels.
        columns = [*content.columns][:3] if content.is_numbered else []
        words = [content.coded(name)[0] for name in columns if len(content.parsed(name)[1])]
        has_words = any(1 < len(values) <= len(content) / 4 for values in words)
        needs_label, are_frames = not (has_words or _has_label_column(example, reading)), False
    else:
        needs_label = not reading.keys.label and not {"y", LABEL} & set(map(str.lower, content))
        is_flat = all(len(values.shape) == 1 for values in content.values())
        are_frames = is_flat and example.path.stem.isdecimal() and example.name.count("/") > 1
    return proposed_pattern(files, needs_label and not reading.spans, are_frames)


def _sentence(pattern: str | None) -> str:
    if pattern is None:
        return ""
    return (
        f" The names seem to hold facts. To read them, add {option('pattern', pattern)} and check "
        f"the result with {option('dry_run', True)}. Rename any field that is wrong."
    )
