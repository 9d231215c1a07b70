import numpy as np
import torch

from sensemble.trainers.batch import Batch, within


def random_batch(lengths, bins=12, seed=0):
    """A standardised batch of a map and a plain sensor. No recorded value is 0."""
    lengths, generator = np.array(lengths), torch.Generator().manual_seed(seed)
    recorded = within(lengths)
    sensors, spreads = {}, {}
    for name, frame in {"radar": (3, bins), "imu": (2,)}.items():
        values = 1 + torch.rand((*recorded.shape, *frame), generator=generator)
        values[~torch.from_numpy(recorded)] = 0
        sensors[name] = values
        spreads[name] = torch.full((len(lengths), 1, frame[0]) + (1,) * (len(frame) - 1), 2.0)
    return Batch(sensors, {"radar": "map", "imu": "plain"}, lengths, recorded, spreads)


def clip_of(batch, row, sensor="radar"):
    return batch.sensors[sensor][row, : batch.lengths[row]].numpy()
