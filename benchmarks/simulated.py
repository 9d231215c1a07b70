"""Random clips in the shapes of the published systems' data. They are for timing, not accuracy."""

import numpy as np

from sensemble.data.clips import Annotation
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source

MEDIAPIPE = {"face": 468, "left_hand": 21, "pose": 33, "right_hand": 21}


def skeletons(clips: int) -> Source:
    """Imitate SHREC 2017: 22 joints, and 7 to 171 frames with a median of 50."""
    joints = Sensor("hand", "landmarks", (22, 3), points=tuple(f"j{at}" for at in range(22)))
    return _random([joints], _lengths(clips, 50, 0.5, 7, 171), classes=min(14, clips // 10))


def signs(clips: int, longest: int = 537) -> Source:
    """Imitate Google's isolated signs: 543 landmarks, and 2 to 537 frames with a median of 22."""
    points = tuple(f"{part}_{at}" for part, count in MEDIAPIPE.items() for at in range(count))
    landmarks = Sensor("landmarks", "landmarks", (len(points), 3), points=points)
    return _random([landmarks], _lengths(clips, 22, 1.0, 2, longest), classes=min(250, clips // 10))


def wrist(clips: int) -> Source:
    """Imitate CMI's wristband: 332 channels, and 29 to 300 frames with a median of 60."""
    sensors = [
        Sensor("acc", "vector", (3,), measures="acceleration", gravity=9.81, rate=10.0),
        Sensor("rot", "quaternion", (4,), rate=10.0),
        Sensor("thm", "plain", (5,)),
        Sensor("tof", "grid", (5, 8, 8)),
    ]
    lengths, classes = _lengths(clips, 60, 0.4, 29, 300), min(18, clips // 10)
    phases = np.concatenate([np.arange(length) > length // 2 for length in lengths]).astype(int)
    names = [f"c{number}" for number in range(classes)]
    return _random(
        sensors,
        lengths,
        classes,
        columns={"orientation": [f"o{row // classes % 4}" for row in range(clips)]},
        annotations={
            name: Annotation(["before", "during"], phases) for name in ("behavior", "phase")
        },
        class_groups={"target": names[: classes // 2], "other": names[classes // 2 :]},
    )


def _lengths(clips: int, median: int, sigma: float, least: int, most: int) -> np.ndarray:
    lengths = median * np.random.default_rng(0).lognormal(0, sigma, clips)
    return lengths.clip(least, most).astype(int)


def _random(sensors: list[Sensor], lengths: np.ndarray, classes: int, **more: dict) -> Source:
    def clips():
        rng = np.random.default_rng(0)
        for length in lengths:
            yield {
                sensor.name: rng.random((length, *sensor.shape), np.float32) for sensor in sensors
            }

    ids = [f"clip{row:06}" for row in range(len(lengths))]
    labels = [f"c{row % classes}" for row in range(len(lengths))]
    return Source("random clips", ids, sensors, clips, labels, simulated=True, **more)
