from dataclasses import replace

import numpy as np
import torch

from sensemble.data.clips import Annotation
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from sensemble.trainers.batch import Batch, within
from sensemble.trainers.features.geometry import with_continuous_quaternions

POINTS = ("nose", "left_eye", "right_eye", "l_hand", "r_hand")
EVERY_KIND = (
    Sensor("acc", "vector", (3,), measures="acceleration", gravity=1.0, rate=50.0),
    Sensor("body", "landmarks", (5, 3), points=POINTS),
    Sensor("gyro", "vector", (3,), measures="rotation_rate", rate=50.0),
    Sensor("radar", "map", (3, 12)),
    Sensor("rot", "quaternion", (4,), rate=50.0),
    Sensor("thm", "plain", (5,)),
    Sensor("tof", "grid", (5, 4, 4)),
)


def random_batch(lengths, bins=12, seed=0):
    """A standardised batch of a map and a plain sensor. No recorded value is 0."""
    lengths, generator = np.array(lengths), torch.Generator().manual_seed(seed)
    layout = {"radar": Sensor("radar", "map", (3, bins)), "imu": Sensor("imu", "plain", (2,))}
    recorded = within(lengths)
    sensors, spreads = {}, {}
    for name, sensor in layout.items():
        frame = sensor.shape
        values = 1 + torch.rand((*recorded.shape, *frame), generator=generator)
        values[~torch.from_numpy(recorded)] = 0
        sensors[name] = values
        spreads[name] = torch.full((len(lengths), 1, frame[0]) + (1,) * (len(frame) - 1), 2.0)
    return Batch(sensors, layout, lengths, recorded, spreads)


def raw_batch(lengths, seed=0, missing=None):
    """Every kind of sensor as recorded. The first clip lacks the sensor `missing`."""
    lengths, generator = np.array(lengths), torch.Generator().manual_seed(seed)
    recorded, sensors = within(lengths), {}
    for sensor in EVERY_KIND:
        values = torch.randn((*recorded.shape, *sensor.shape), generator=generator)
        values[~torch.from_numpy(recorded)] = np.nan
        sensors[sensor.name] = values
    if missing:
        sensors[missing][0] = np.nan
    layout = {sensor.name: sensor for sensor in EVERY_KIND}
    return with_continuous_quaternions(Batch(sensors, layout, lengths, recorded))


def awkward_clips():
    """21 clips, of which some have one frame, and each but the last few lacks a sensor."""
    rng, lengths = np.random.default_rng(0), [1, 1, 1, *range(2, 38, 2)]
    clips = [
        {
            sensor.name: rng.normal(size=(length, *sensor.shape)) * (np.nan if at == row % 9 else 1)
            for at, sensor in enumerate(EVERY_KIND)
        }
        for row, length in enumerate(lengths)
    ]
    return Source(
        "the test",
        [f"c{row:02}" for row in range(21)],
        EVERY_KIND,
        lambda: iter(clips),
        labels=list("abc" * 7),
        columns={"side": list("lr" * 11)[:21]},
        class_groups={"first": ["a"], "rest": ["b", "c"]},
        annotations={"phase": Annotation(["in", "out"], rng.integers(-1, 2, sum(lengths)))},
    )


def as_standardised(batch):
    spreads = {
        name: torch.ones(len(batch), *[1] * (its.ndim - 1)) for name, its in batch.sensors.items()
    }
    return replace(batch.map(lambda _, values: values.nan_to_num(0.0)), spreads=spreads)


def clip_of(batch, row, sensor="radar"):
    return batch.sensors[sensor][row, : batch.lengths[row]].numpy()
