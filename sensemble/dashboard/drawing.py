"""This module draws a clip: maps as pictures, signals as traces and landmarks as poses."""

import io
import math
from functools import reduce
from typing import Any

import numpy as np
import streamlit as st
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from sensemble.data.clips import Clip, Clips
from sensemble.data.dataset import Dataset
from sensemble.data.sensors import Sensor

_INK = "#868d98"  # legible on a light page and on a dark one
_MOMENTS, _MOST_TRACES, _MOST_MAPS, _MOST_SENSORS = 5, 8, 4, 6


def show(data: Dataset, clip: Clip) -> None:
    """Draw a clip, with a panel for each sensor."""
    st.image(_picture(data, data.fingerprint, dict(clip)), width="stretch")


@st.cache_resource(max_entries=32, show_spinner=False)
def _picture(_data: Dataset, fingerprint: str, clip: Clip) -> bytes:
    shown = [sensor for sensor in _data.clips.sensors if sensor.name in clip][:_MOST_SENSORS]
    heights = [2.4 if sensor.kind in ("map", "landmarks") else 1.6 for sensor in shown]
    figure = Figure(figsize=(4.2, 0.9 * sum(heights)), layout="constrained")
    panels = figure.subfigures(len(shown), 1, squeeze=False, height_ratios=heights)[:, 0]
    for panel, sensor in zip(panels, shown, strict=True):
        values = np.asarray(clip[sensor.name], dtype=np.float32)
        is_missing = np.isnan(values).all()
        title = f"{sensor.name}: not recorded" if is_missing else sensor.name
        panel.suptitle(
            title, x=0.01, ha="left", color=_INK, size=10, weight="bold", parse_math=False
        )
        if sensor.kind == "landmarks" and not is_missing:
            _skeleton(panel, values, sensor, _bones(_data.clips, sensor))
        elif not is_missing:
            _DRAW.get(sensor.kind, _traces)(panel, values, sensor)
    for axes in figure.axes:
        axes.tick_params(colors=_INK, labelsize=8, length=2)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(_INK)
        for label in (axes.xaxis.label, axes.yaxis.label, axes.title):
            label.set(color=_INK, size=8)
    picture = io.BytesIO()
    figure.savefig(picture, dpi=150, transparent=True)
    return picture.getvalue()


def _traces(panel: Any, values: np.ndarray, sensor: Sensor) -> None:
    axes = panel.subplots()
    if values.shape[1] > _MOST_TRACES:
        axes.imshow(values.T, aspect="auto", interpolation="nearest")
        axes.set(xlabel="frame", ylabel="channel")
        return
    lines = axes.plot(values, linewidth=1, marker="." if len(values) < 3 else None)
    axes.set(xlabel="frame", xlim=(0, max(len(values) - 1, 1)))
    names = sensor.channels or [f"channel {at + 1}" for at in range(len(lines))]
    if len(lines) > 1:
        style = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False, "fontsize": 7}
        key = axes.legend(lines, names, labelcolor=_INK, handlelength=1, labelspacing=0.2, **style)
        for text in key.get_texts():
            text.set_parse_math(False)


def _maps(panel: Any, values: np.ndarray, sensor: Sensor) -> None:
    row = panel.subplots(1, min(sensor.shape[0], _MOST_MAPS), sharey=True, squeeze=False)[0]
    for channel, axes in enumerate(row):
        axes.imshow(values[:, channel].T, aspect="auto", origin="lower", cmap="magma")
        axes.set(title=f"channel {channel + 1}", xlabel="frame")
    row[0].set_ylabel("bin")


def _grids(panel: Any, values: np.ndarray, sensor: Sensor) -> None:
    """Draw the sensor's grids as tiles, at a few moments."""
    grids, across = sensor.shape[0], math.ceil(math.sqrt(sensor.shape[0]))
    gaps = ((0, 0), (0, -grids % across), (0, 1), (0, 1))
    tiles = np.pad(values, gaps, constant_values=np.nan)  # (frames, grids, height, width)
    frames = _moments(np.arange(len(values)))
    for frame, axes in zip(frames, panel.subplots(1, len(frames), squeeze=False)[0], strict=True):
        sheet = np.vstack(
            [np.hstack(tile_row) for tile_row in tiles[frame].reshape(-1, across, *tiles.shape[2:])]
        )
        axes.imshow(sheet, vmin=np.nanmin(values), vmax=np.nanmax(values))
        axes.set_title(f"frame {frame}")
        axes.set_axis_off()


def _skeleton(panel: Any, values: np.ndarray, sensor: Sensor, bones: np.ndarray) -> None:
    """Draw a few poses side by side, each over faint trails of the whole clip."""
    plane = values[..., :2]  # (frames, points, 2)
    frames = _moments(np.flatnonzero(~np.isnan(values).all(axis=(1, 2))))
    row = panel.subplots(1, len(frames), sharex=True, sharey=True, squeeze=False)[0]
    for frame, axes in zip(frames, row, strict=True):
        color = colormaps["cool"](0.15 + 0.7 * frame / len(values))
        axes.add_collection(
            LineCollection(list(plane.swapaxes(0, 1)), color=_INK, alpha=0.18, lw=0.5)
        )
        axes.add_collection(LineCollection(list(plane[frame, bones]), color=color, lw=1.3))
        axes.scatter(*plane[frame].T, s=5 if sensor.shape[0] < 100 else 0.5, color=color)
        axes.set(title=f"frame {frame}", aspect="equal")
        axes.set_axis_off()
    if "face_0" in sensor.points:  # MediaPipe's y points down
        row[0].invert_yaxis()


def _bones(clips: Clips, sensor: Sensor) -> np.ndarray:
    """Guess which points are joined, by linking those that never move far apart."""
    sample = (clips[row][sensor.name] for row in range(0, len(clips), math.ceil(len(clips) / 60)))
    farthest = reduce(np.fmax, (cdist(*[points[len(points) // 2]] * 2) for points in sample))
    return np.argwhere(minimum_spanning_tree(np.nan_to_num(farthest)).toarray())


def _moments(frames: np.ndarray) -> np.ndarray:
    return np.unique(frames[np.linspace(0, len(frames) - 1, _MOMENTS).round().astype(int)])


_DRAW = {"map": _maps, "grid": _grids}
