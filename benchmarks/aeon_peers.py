"""The accuracy benchmark's peers. aeon pins other versions, so it has an interpreter of its own.

python benchmarks/aeon_peers.py ARRAYS.npz
"""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier

PEERS = {
    "MultiRocket-Hydra": MultiRocketHydraClassifier(n_jobs=-1, random_state=0),
    "QUANT": QUANTClassifier(random_state=0),
}

results = {}
with np.load(sys.argv[1]) as arrays:
    for name, model in PEERS.items():
        started = time.perf_counter()
        model.fit(arrays["train"], arrays["train_y"])
        score = model.score(arrays["test"], arrays["test_y"])
        results[name] = {"test": score, "seconds": round(time.perf_counter() - started, 1)}
print(json.dumps(results))
