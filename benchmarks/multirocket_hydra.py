"""The accuracy benchmark's peer. aeon pins other versions, so it has an interpreter of its own.

python benchmarks/multirocket_hydra.py ARRAYS.npz
"""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MultiRocketHydraClassifier

with np.load(sys.argv[1]) as arrays:
    started = time.perf_counter()
    model = MultiRocketHydraClassifier(n_jobs=-1, random_state=0)
    score = model.fit(arrays["train"], arrays["train_y"]).score(arrays["test"], arrays["test_y"])
print(json.dumps({"test": score, "seconds": round(time.perf_counter() - started)}))
