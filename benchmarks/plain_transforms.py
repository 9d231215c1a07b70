"""The augmentation of the training benchmark as a plain script has it: NumPy, a clip at a time.

Each takes a clip with its frames first, and the options of the transform of the same name.
"""

import numpy as np

Rng = np.random.Generator


def _read(x: np.ndarray, at: np.ndarray, axis: int = 0) -> np.ndarray:
    """Interpolate linearly, with zeros outside."""
    inside = (at >= 0) & (at <= x.shape[axis] - 1)
    at = at.clip(0, x.shape[axis] - 1)
    shape = [-1 if dim == axis else 1 for dim in range(x.ndim)]
    below, weight = at.astype(int), (at % 1).astype(np.float32).reshape(shape)
    result = x.take(below, axis)
    if weight.any():
        result += (x.take(np.ceil(at).astype(int), axis) - result) * weight
    return result if inside.all() else result * inside.reshape(shape)


def _stretched(x: np.ndarray, frames: float) -> np.ndarray:
    frames = max(1, round(frames))
    return _read(x, ((np.arange(frames) + 0.5) * len(x) / frames - 0.5).clip(0, len(x) - 1))


def speed_up(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    return _stretched(x, len(x) / rng.uniform(*options["factor"]))


def stretch(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    return _stretched(x, len(x) * rng.uniform(*options["factor"]))


def time_mask(x: np.ndarray, rng: Rng, options: dict, blank: float = 0.0) -> np.ndarray:
    if options["share"]:
        width = min(int(len(x) * rng.uniform(*options["share"])), len(x) // 2)
    else:
        width = rng.integers(min(options["frames"], len(x) // 2) + 1)
    start, x = rng.integers(len(x) - width + 1), x.copy()
    x[start : start + width] = blank
    return x


def time_crop(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    frames = max(1, round(len(x) * rng.uniform(*options["keep"])))
    start = rng.integers(len(x) - frames + 1)
    return x[start : start + frames]


def time_shift(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    limit = min(options["frames"], len(x) // 2)
    return _read(x, np.arange(len(x)) - rng.integers(-limit, limit + 1))


def time_warp(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    paces = rng.normal(1, options["sigma"], options["knots"]).clip(min=0.1)
    pace = np.interp(np.linspace(0, len(paces) - 1, len(x)), np.arange(len(paces)), paces)
    elapsed = pace.cumsum() - pace[0]
    return _read(x, elapsed / (elapsed[-1] or 1) * (len(x) - 1))


def range_shift(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    limit = min(options["bins"], x.shape[2] // 4)
    return _read(x, np.arange(x.shape[2]) - rng.integers(-limit, limit + 1), axis=2)


def range_zoom(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    centre = (x.shape[2] - 1) / 2
    at = centre + (np.arange(x.shape[2]) - centre) / rng.uniform(*options["factor"])
    return _read(x, np.where(abs(at - centre) <= centre + 0.5, at.clip(0, 2 * centre), -1), axis=2)


def channel_drop(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    luck = rng.random(x.shape[1])
    return x * ((luck >= options["p"]) | (luck == luck.max()))[:, None]


def affine(x: np.ndarray, rng: Rng, options: dict) -> np.ndarray:
    matrix, along = np.eye(3) * rng.uniform(*options["scale"]), rng.integers(2)
    matrix[along, 1 - along] = rng.uniform(-options["shear"], options["shear"])
    angle = np.radians(rng.uniform(-options["degrees"], options["degrees"]))
    cos, sin = np.cos(angle), np.sin(angle)
    matrix = matrix @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    shift = rng.uniform(-options["shift"], options["shift"], 3) * [1, 1, 0]
    centre = x.mean(axis=(0, 1))
    return ((x - centre) @ matrix + centre + shift).astype(np.float32)
