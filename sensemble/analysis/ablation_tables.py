"""This module writes ablation results as tables for a paper, in Markdown, LaTeX or CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sensemble.analysis.ablation_effects import Effect, Effects
from sensemble.core.errors import SensembleError, counted
from sensemble.core.output_files import holds_something, output_file, would_replace
from sensemble.core.spreadsheet_text import guarded
from sensemble.scoring.metrics import METRICS, DecisionMetric, GroupedF1

_CSV_HEADER = (
    "data",
    "metric",
    "variant",
    "subject",
    "mean",
    "spread",
    "against",
    "gain",
    "low",
    "high",
)
_FORMS = {
    ".md": r"(\| Variant \|.*\n(\|.*\n)+\n.*seed.*\n+)+",
    ".tex": r"(\\begin\{table\}\n\\centering\n\\caption.*seed.*\n([\\{].*\n)+?\\end\{table\}\n+)+",
    ".csv": ",".join(_CSV_HEADER) + r"\n(?s:.*)",
}
_SHARES = {GroupedF1.name, *(name for name in METRICS if isinstance(METRICS[name], DecisionMetric))}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "±": r"$\pm$",
    "−": "$-$",
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


@dataclass(frozen=True)
class PaperTable:
    """A paper table holds formatted cells, ready to be rendered as Markdown or LaTeX."""

    caption: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        """Render the table as Markdown, with its caption below."""

        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(map(_as_markdown, cells))} |"

        rule = f"| --- |{' ---: |' * (len(self.header) - 1)}"
        lines = [line(self.header), rule, *map(line, self.rows), "", _as_markdown(self.caption)]
        return "\n".join(lines) + "\n"

    def latex(self) -> str:
        """Render the table as LaTeX, for the booktabs package."""

        def line(cells: Sequence[str]) -> str:
            return " & ".join(f"{{{_as_latex(cell)}}}" for cell in cells) + r" \\"

        lines = [r"\begin{table}", r"\centering", rf"\caption{{{_as_latex(self.caption)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}", r"\toprule"]
        lines += [line(self.header), r"\midrule", *map(line, self.rows), r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", r"\end{table}"]) + "\n"


def tables(results: Sequence[Effects]) -> list[PaperTable]:
    """Build one table of all the datasets, then one by subject for each that has subjects."""
    first = results[0].variants
    header, rows = ["Variant"], [[_title(variant, first[0].name)] for variant in first]
    for result in results:
        header += [result.data, "Gain (95% interval)"]
        for row, variant in zip(rows, result.variants, strict=True):
            row += [_score(result, variant), _gain(result, variant)]
    scored = "; ".join(
        f"{result.data}: {_measure(result)} on {result.population}" for result in results
    )
    seeds = counted(len(first[0].scores), "seed")
    caption = (
        f"Out-of-fold scores, as mean ± standard deviation over {seeds}. {scored}. "
        "Gains are paired by clip and seed; * marks an interval that excludes 0."
    )
    by_subject = [_by_subject(result) for result in results if result.variants[0].subjects]
    return [PaperTable(caption, header, rows), *by_subject]


def require_writable(path: str | Path, force: bool = False) -> None:
    """Refuse an unknown format, and a file that holds anything but earlier ablation tables."""
    if (suffix := (path := Path(path)).suffix.lower()) not in _FORMS:
        raise SensembleError(f"Cannot write '{path}'. Name a .md, .tex or .csv file.")
    if holds_something(path) and not force:
        text = path.read_text(encoding="utf-8", errors="replace")
        if not re.fullmatch(_FORMS[suffix], text):
            raise would_replace(path)


def write(results: Sequence[Effects], path: str | Path, force: bool = False) -> None:
    """Write the tables in the format of the path's suffix. `force` replaces any other file."""
    require_writable(path := Path(path), force)
    if path.suffix.lower() == ".csv":
        text = _as_csv(results)
    else:
        render = PaperTable.latex if path.suffix.lower() == ".tex" else PaperTable.markdown
        text = "\n".join(map(render, tables(results)))
    with output_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _by_subject(result: Effects) -> PaperTable:
    subjects = result.variants[0].subjects
    rows = [
        [variant.name, *(_number(result, variant.subjects[subject]) for subject in subjects)]
        for variant in result.variants
    ]
    caption = f"{result.data}: {_measure(result)} for each subject, averaged over the seeds."
    return PaperTable(caption, ["Variant", *subjects], rows)


def _as_csv(results: Sequence[Effects]) -> str:
    """Render unrounded values, in a row for each variant and a row for each of its subjects."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CSV_HEADER)
    for result in results:
        for variant in result.variants:
            names = [result.data, result.metric, guarded(variant.name)]
            gain = (
                (variant.difference.gain, *variant.difference.interval)
                if variant.difference
                else [""] * 3
            )
            writer.writerow(
                [*names, "", variant.mean, variant.spread, guarded(variant.against or ""), *gain]
            )
            for subject, score in variant.subjects.items():
                writer.writerow([*names, guarded(subject), score, *[""] * 5])
    return text.getvalue()


def _title(variant: Effect, base: str) -> str:
    is_usual = variant.against in (None, base)
    return variant.name if is_usual else f"{variant.name} (against {variant.against})"


def _measure(result: Effects) -> str:
    return f"{result.metric} (%)" if result.metric in _SHARES else result.metric


def _number(result: Effects, value: float, sign: str = "") -> str:
    text = f"{100 * value:{sign}z.1f}" if result.metric in _SHARES else f"{value:{sign}z.3f}"
    return text.replace("-", "−")


def _score(result: Effects, variant: Effect) -> str:
    spread = "" if variant.spread is None else f" ± {_number(result, variant.spread)}"
    return _number(result, variant.mean) + spread


def _gain(result: Effects, variant: Effect) -> str:
    if (difference := variant.difference) is None:
        return ""
    gain, low, high = (
        _number(result, value, "+") for value in (difference.gain, *difference.interval)
    )
    return f"{gain} ({low} to {high}){'' if difference.is_noise else ' *'}"


def _as_markdown(text: str) -> str:
    return re.sub(r"([\\`*|<\[\]&]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def _as_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))
