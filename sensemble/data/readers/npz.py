"""Reads NumPy archives: `X` (samples × channels × time [× bins]), `y`, and per-sample arrays."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from ...core import limits
from ...core.errors import SensembleError, listing
from ..clips import Clip
from ..columns import as_text, find_column
from ..folds.subjects import group_kind, is_sure_subject
from ..sensors import Sensor
from ..source import Source
from .reading import Reading

X = "X"
"""This is the name of the only sensor, where the data comes as one array."""


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


def recognises(path: Path) -> bool:
    """Return whether `path` is named like a NumPy archive."""
    return path.suffix.lower() == ".npz"


def read(path: Path, reading: Reading) -> Source:
    """Read the labels and other per-sample arrays now, and stream `X` one clip at a time."""
    with _opened(path) as archive:
        headers = _read_headers(archive)
        values_key = find_column(str(path), headers, None, ["X"])
        if values_key is None:
            raise SensembleError(
                f"{path} has no array 'X', only: {listing(headers)}. "
                "Save it with np.savez(path, X=clips, y=labels)."
            )
        values = headers.pop(values_key)
        _refuse_pickles(path, X, values)
        sensor = describe_x(path, values.shape, values.dtype)
        count = values.shape[0]
        keys = reading.keys.find(str(path), headers)
        columns = {}
        for key, header in headers.items():
            kind = None if keys.legacy_rules else group_kind(key)
            if header.shape in ((count,), (count, 1)):
                columns[key] = as_text(_read_array(path, archive, key, header).ravel())
            elif kind and math.prod(header.shape) == 1:  # a file for each subject or session
                columns[key] = as_text(_read_array(path, archive, key, header).ravel()) * count
            elif key in (keys.label, keys.id) or is_sure_subject(key):
                raise SensembleError(
                    f"{path}: '{key}' has shape {header.shape}, but X has {count} samples. "
                    "It needs one value a sample."
                )

    def clips() -> Iterator[Clip]:
        with _opened(path) as archive, archive.open(f"{values_key}.npy") as file:
            for sample in _stream_samples(file, values):
                yield {sensor.name: without_padding(np.moveaxis(sample, 1, 0))}

    return Source(
        origin=str(path),
        ids=[str(row) for row in range(count)] if keys.id is None else columns.pop(keys.id),
        labels=None if keys.label is None else columns.pop(keys.label),
        sensors=[sensor],
        clips=clips,
        columns=columns,
        keys=keys,
    )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Load every array of an archive, refusing pickles."""
    with _opened(path) as archive:
        headers = _read_headers(archive).items()
        return {key: _read_array(path, archive, key, header) for key, header in headers}


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, EOFError, ValueError, zlib.error) as error:
        raise SensembleError(
            f"{path} is damaged or is not an .npz file ({error}). Save it again with np.savez."
        ) from error


def _read_array(path: Path, archive: ZipFile, key: str, header: _Header) -> np.ndarray:
    _refuse_pickles(path, key, header)
    with archive.open(f"{key}.npy") as file:
        return npy.read_array(file)


def _read_headers(archive: ZipFile) -> dict[str, _Header]:
    headers = {}
    for member in archive.namelist():
        if member.endswith(".npy"):
            with archive.open(member) as file:
                headers[member.removesuffix(".npy")] = _read_header(file)
    size = sum(math.prod(header.shape) * header.dtype.itemsize for header in headers.values())
    limits.BYTES.check(size, f"{archive.filename}, unpacked,")
    return headers


def _read_header(file: IO[bytes]) -> _Header:
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    return _Header(*read(file))


def _refuse_pickles(path: Path, key: str, header: _Header) -> None:
    if header.dtype.hasobject:
        remedy = (
            "Pad the clips to one length with NaN."
            if key == "X"
            else f"Save it as text: np.asarray({key}, dtype=str)."
        )
        raise SensembleError(
            f"{path}: '{key}' holds pickled Python objects, which are unsafe to load. {remedy}"
        )


def describe_x(origin: object, shape: tuple[int, ...], dtype: np.dtype) -> Sensor:
    """Validate the shape and dtype of an array `X`, and describe it as a sensor."""
    if len(shape) not in (3, 4) or 0 in shape:
        raise SensembleError(
            f"{origin}: X has shape {shape}. It must be samples × channels × time, "
            "or samples × channels × time × bins."
        )
    if dtype.kind not in "biuf":
        raise SensembleError(
            f"{origin}: X holds {dtype.name} values. It needs real numbers, such as "
            "magnitudes in dB."
        )
    limits.CLIPS.check(shape[0], origin)
    limits.VALUES_PER_CLIP.check(math.prod(shape[1:]), origin)
    _, channels, _, *bins = shape
    stored = dtype.name if dtype.itemsize <= 2 else "float32"
    return Sensor(X, "map" if bins else "plain", (channels, *bins), stored)


def _stream_samples(file: IO[bytes], values: _Header) -> Iterator[np.ndarray]:
    """Yield the samples one at a time, since `np.load` would hold all of `X` in memory."""
    if values.fortran_order:  # its samples are interleaved
        yield from npy.read_array(file)
        return
    _read_header(file)
    count, *shape = values.shape
    size = math.prod(shape) * values.dtype.itemsize
    for _ in range(count):
        yield np.frombuffer(file.read(size), values.dtype).reshape(shape)


def without_padding(frames: np.ndarray) -> np.ndarray:
    """Drop the trailing frames that are NaN throughout, keeping at least one."""
    filled = np.flatnonzero(~np.isnan(frames).reshape(len(frames), -1).all(axis=1))
    return frames[: filled.max(initial=0) + 1]
