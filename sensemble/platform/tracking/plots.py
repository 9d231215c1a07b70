"""This module writes the plots that MLflow shows with a run, as SVG because that is fast."""

from collections.abc import Mapping
from html import escape
from pathlib import Path

from sensemble.analysis.confusion import Confusion
from sensemble.data.dataset import Dataset
from sensemble.scoring.predictions import Predictions

_MOST_BARS, _ROW, _LETTER, _BAR = 20, 24, 7.5, 360


def write_mistakes(folder: Path, data: Dataset, oof: Predictions) -> None:
    """Write bar charts of the worst classes, the worst subjects and the commonest confusions."""
    confusion = Confusion(data, oof)
    charts: dict[str, tuple[str, Mapping[str, float]]] = {
        "worst-classes": ("Out-of-fold accuracy by class", confusion.accuracy_by_class()),
        "worst-subjects": ("Out-of-fold accuracy by subject", confusion.accuracy_by_subject()),
        "confusions": (
            "Clips of one class → taken for another",
            {f"{label} → {other}": count for label, other, count in confusion.commonest()},
        ),
    }
    for name, (title, values) in charts.items():
        if values:
            write_bars(folder / f"{name}.svg", title, values)


def write_bars(path: Path, title: str, values: Mapping[str, float]) -> None:
    """Write the first few values as labelled horizontal bars."""
    shown = list(values.items())[:_MOST_BARS]
    title += f" (the first {len(shown)} of {len(values)})" if len(values) > len(shown) else ""
    left = 24 + _LETTER * max(len(name) for name, _ in shown)
    scale = _BAR / (max(value for _, value in shown) or 1)
    parts = [f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>']
    for row, (name, value) in enumerate(shown):
        top, width = 40 + row * _ROW, value * scale
        figure = f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
        parts += [
            f'<text x="{left - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{top}" width="{width:.1f}" height="18" fill="#2f7ed8"/>',
            f'<text x="{left + width + 6:.1f}" y="{top + 14}">{figure}</text>',
        ]
    size = f'width="{left + _BAR + 70:.0f}" height="{52 + len(shown) * _ROW}"'
    style = "font: 13px sans-serif; background: white"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="{style}">{"".join(parts)}</svg>',
        encoding="utf-8",
    )
