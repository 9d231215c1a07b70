"""Cuts recordings into labelled clips, at the spans that a table of their own lists."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import SensembleError, counted, listing, option
from ..clock import SECONDS, Clock
from ..columns import Keys, find_column, plain_name
from ..file_options import FileOptions
from ..source import Source
from ..spelling import group_name
from ..windows import pieces
from .formats import open_file, stem
from .reading import Reading
from .tables.clip_ids import CLIP_NAMES
from .tables.clocks import read_clock
from .tables.column_names import named
from .tables.table import Table, table_in_memory

FROM_SPANS = "the spans"
_BOUNDS = (("start", "end"), ("first", "last"), ("start_time", "end_time"))
"""Frames from 0 without the end, frames from 1 with the end, and times without the end."""


@dataclass(frozen=True)
class _Span:
    place: str
    recording: str
    label: str
    facts: dict[str, str]
    start: float
    end: float
    clock: Clock | None
    """The clock of `start` and `end`, if they are times."""


def cut_at_spans(source: Source, reading: Reading) -> Source:
    """Make each span a clip. Test recordings that no span names stay whole."""
    spans = [span for given in reading.spans for span in _spans(_table(given, reading))]
    lengths, find = source.lengths(), _Finder(source, len({span.recording for span in spans}))
    firsts, kept, strangers = lengths.cumsum() - lengths, dict[tuple[int, int], _Span](), []
    for span in spans:
        if (row := find.row(span)) is None:
            strangers.append(span.recording)
            continue
        start, end = _frames(span, source, row, firsts[row], lengths[row])
        if (
            start < end
            and kept.setdefault((row, start), replace(span, end=end)).place != span.place
        ):
            raise SensembleError(f"{kept[row, start].place} and {span.place} start at one frame.")
    if not kept:
        if reading.hides_labels:
            return source
        _refuse_all(source, spans, strangers)
    rows, starts = np.array(sorted(kept)).T
    in_order = [kept[key] for key in sorted(kept)]
    cut = pieces(source, lengths, rows, starts, np.array([span.end for span in in_order], int))
    unnamed = [source.ids[row] for row in np.setdiff1d(np.arange(len(lengths)), rows)]
    notes = [
        f"Left out {counted(len(names), what)} {why}: {listing(dict.fromkeys(names))}."
        for what, why, names in (
            ("recording", "that no span names", unnamed),
            ("span", "of test recordings, or unknown ones", strangers * (not reading.hides_labels)),
        )
        if names
    ]
    if empty := len(spans) - len(strangers) - len(kept):
        notes.append(f"Left out {counted(empty, 'span')} without any frame.")
    known = set(map(plain_name, cut.columns))
    facts = {
        name: [span.facts.get(name, "") for span in in_order]
        for name in in_order[0].facts
        if plain_name(name) not in known
    }
    return replace(
        cut,
        labels=[span.label for span in in_order],
        label_origin=FROM_SPANS,
        columns={**cut.columns, **facts},
        notes=[*source.notes, *notes],
    )


class _Finder:
    """Finds a span's recording by its id, its column `recording` or its file."""

    def __init__(self, source: Source, named: int) -> None:
        self._is_sole = len(source.ids) == named == 1
        self._columns = {plain_name(name): values for name, values in source.columns.items()}
        files = [Path(file).name for file in source.files]
        tails = [id.rpartition("/")[2] for id in source.ids]
        self._rows = [defaultdict[str, list[int]](list) for _ in range(2)]
        for names in (source.ids, self._columns.get("recording", ()), tails, files):
            for row, name in enumerate(names):
                for rows, key in zip(self._rows, (name, _loosely(name)), strict=True):
                    rows[key] += [row] * (row not in rows[key][-1:])

    def row(self, span: _Span) -> int | None:
        exact, loose = self._rows
        rows = set(exact.get(span.recording) or loose.get(_loosely(span.recording), []))
        for name, value in span.facts.items() if len(rows) > 1 else ():
            if values := self._columns.get(plain_name(name)):
                rows = {row for row in rows if group_name(values[row]) == group_name(value)}
        if len(rows) > 1:
            raise SensembleError(
                f"{span.place} names '{span.recording}', which fits {len(rows)} recordings. "
                "Use their whole ids, or add a column such as 'subject' that tells them apart."
            )
        return rows.pop() if rows else 0 if self._is_sole and span.recording == "" else None


def _loosely(name: str) -> str:
    return group_name(stem(name.replace("\\", "/")).rpartition("/")[2])


def _table(given: Any, reading: Reading) -> Table:
    if not isinstance(given, str | PathLike):
        return table_in_memory(given, "The spans")
    if not isinstance(table := open_file(Path(given).expanduser()), Table):
        raise SensembleError(f"{given} holds arrays, and {option('spans')} needs a table.")
    is_unnamed = table.is_numbered or reading.sensors is None
    if is_unnamed and len(names := reading.files.span_columns) == len(table.columns):
        return named(table, Reading(files=FileOptions(columns=names)))
    return table


def _spans(table: Table) -> Iterator[_Span]:
    columns = table.columns
    pairs = [[find_column("", columns, None, [name]) for name in pair] for pair in _BOUNDS]
    kind = next((kind for kind, pair in enumerate(pairs) if all(pair)), None)
    if kind is None or (label := Keys().find(table.origin, columns).label) is None:
        raise SensembleError(
            f"{table.origin} has the columns {listing(columns, most=8)}. Spans need 'recording', "
            "'label', and 'start' and 'end' (frames from 0, the end excluded), 'first' and 'last' "
            "(from 1, both included) or 'start_time' and 'end_time'. Name its "
            f"{len(columns)} columns in order with {option('span_columns')}."
        )
    recording = find_column(
        "", columns, None, ["recording", *CLIP_NAMES, "file", "filename", "path"]
    )
    bounds, clock = list(map(str, pairs[kind])), None
    if kind == 2:
        clock, ends = (read_clock(table, name, np.arange(len(table))) for name in bounds)
        values = [clock.ticks, ends.ticks]
    else:
        values = [table.numbers(bounds[0]) - kind, table.numbers(bounds[1])]
    names = table.text(recording) if recording else [""] * len(table)
    facts = {name: table.text(name) for name in columns if name not in (recording, label, *bounds)}
    for row, (name, text, start, end) in enumerate(
        zip(names, table.text(label), *values, strict=True)
    ):
        place = ", ".join(table.place(row))
        if clock is None and not (start % 1 == end % 1 == 0 <= start):
            raise SensembleError(
                f"{place}: '{bounds[0]}' and '{bounds[1]}' must be frames, counted from {kind}. "
                "For times, call the columns 'start_time' and 'end_time'."
            )
        if end < start or not text:
            raise SensembleError(f"{place} {'ends before it starts' if text else 'has no label'}.")
        about = {fact: cells[row] for fact, cells in facts.items()}
        yield _Span(place, name, text, about, start, end, clock)


def _frames(span: _Span, source: Source, row: int, first: int, length: int) -> tuple[int, int]:
    """Return the span's first frame in its recording, and the frame after its last."""
    if span.clock is None:
        if span.end > length:
            raise SensembleError(
                f"{span.place} ends at frame {span.end:.0f}, and '{source.ids[row]}' has "
                f"{length:,}. If those are times, call the columns 'start_time' and 'end_time'."
            )
        return int(span.start), int(span.end)
    if source.clock is None:
        raise SensembleError(
            f"{span.place} gives times, and {source.origin} has no clock. Name its time column "
            f"with {option('time')}, or give frames as 'start' and 'end'."
        )
    ticks, bounds = source.clock.ticks[first : first + length], np.array([span.start, span.end])
    if (span.clock.is_date or source.clock.is_date) and source.clock.unit:
        # Half a microsecond is what a float loses of a date.
        bounds = (bounds * SECONDS[span.clock.unit or "s"] - 5e-7) / SECONDS[source.clock.unit]
    start, end = np.searchsorted(ticks, bounds).tolist()
    return start, end


def _refuse_all(source: Source, spans: list[_Span], strangers: list[str]) -> None:
    if len(strangers) == len(spans):
        raise SensembleError(
            f"The spans name the recordings {listing(dict.fromkeys(map(repr, strangers)))}, and "
            f"{source.origin} has {listing(source.ids)}. Use those names in a column 'recording', "
            f"or mark the name in the files' paths with {{recording}} in {option('pattern')}."
        )
    clock = source.clock
    runs = f" Their clock runs from {clock.ticks.min()} to {clock.ticks.max()}." if clock else ""
    raise SensembleError(
        f"No span covers a frame of {source.origin}: {spans[0].place} runs from {spans[0].start} "
        f"to {spans[0].end}. Give times in the unit of the recordings' own time column.{runs}"
    )
