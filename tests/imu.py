"""Simulated wrist recordings, in which the gyroscope alone tells the classes apart."""

import numpy as np
import pandas as pd

ACC, GYRO = ([f"{sensor}_{axis}" for axis in "xyz"] for sensor in ("acc", "gyro"))
FRAMES = 24


def wrist_table(clips, seed=0):
    """Acceleration in g, and rotation rate in deg/s."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, FRAMES)
    tables = []
    for clip in range(clips):
        acc = np.array([0.3, 0.5, 0.8]) + 0.1 * rng.normal(size=(FRAMES, 3))
        gyro = 90 * np.sin((1 + clip % 3) * time)[:, None] + 15 * rng.normal(size=(FRAMES, 3))
        facts = {
            "sequence_id": f"c{clip}",
            "label": f"a0{clip % 3}",
            "subject": f"s{clip // 3 % 4}",
        }
        table = pd.DataFrame(np.hstack([acc, gyro]), columns=ACC + GYRO)
        tables.append(table.assign(frame=range(FRAMES), **facts))
    return pd.concat(tables, ignore_index=True)


def scaled(table, columns, factor, clips=None):
    table = table.copy()
    rows = table.sequence_id.isin(table.sequence_id if clips is None else clips)
    table.loc[rows, columns] *= factor
    return table
