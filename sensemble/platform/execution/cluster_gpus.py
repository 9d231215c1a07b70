"""This module decides which of its machine's GPUs a Dask worker uses.

Dask only counts resources. Four workers that each offer `GPU=1` see the same GPUs, and would all
take the first, so each claims its own with a lock that ends with its process.
"""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Lock

import torch
from distributed import Worker
from filelock import FileLock, Timeout

from sensemble.core.errors import Outage
from sensemble.trainers.runtime.machine import Machine

GPU = "GPU"
"""Workers offer GPUs under this Dask resource."""

_held: dict[str, dict[str, FileLock]] = {}
"""Each worker's id maps to the locks on its GPUs."""
_claiming = Lock()


def claimed_gpus(dask_worker: Worker) -> dict[str, str]:
    """Claim the worker's GPUs, and map their unique ids to names for CUDA_VISIBLE_DEVICES."""
    if not (offered := math.ceil(dask_worker.state.total_resources.get(GPU, 0))):
        return {}
    visible = visible_gpus()
    if not visible:
        raise Outage(f"The worker {dask_worker.address} offers a GPU, but torch finds none there.")
    with _claiming:
        if dask_worker.id not in _held:
            folder = Path(dask_worker.local_directory).parent / "sensemble-gpus"
            _held[dask_worker.id] = claim(visible, offered, folder)
    return {gpu: visible[gpu] for gpu in _held[dask_worker.id]}


def visible_gpus() -> dict[str, str]:
    """Map a unique id to each GPU's name. Names repeat: every SLURM job calls its GPU 0."""
    names = enumerate(Machine.detect().gpus)
    return {f"{torch.cuda.get_device_properties(at).uuid}-{name}": name for at, name in names}


def claim(gpus: Collection[str], wanted: int, folder: Path) -> dict[str, FileLock]:
    """Lock the least claimed GPUs. A GPU has a second holder only once all have a first."""
    locks: dict[str, FileLock] = {}
    places = ((gpu, holder) for holder in count() for gpu in gpus if gpu not in locks)
    while len(locks) < min(wanted, len(gpus)):
        gpu, holder = next(places)
        with suppress(Timeout):
            lock = FileLock(folder / f"{gpu}-{holder}.lock", thread_local=False)
            lock.acquire(blocking=False)
            locks[gpu] = lock
    return locks
