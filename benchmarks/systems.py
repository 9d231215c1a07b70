"""The wearable and landmark recipes on public data, and routing against one all-sensor model.

    python benchmarks/systems.py DATA [RECIPE...]

DATA has the folders utd_imu, utd_fused and shrec17, each with a long table `train` and one `test`.
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from sensemble import Quota, Workspace

DATASET_OF = {
    "conv1d": "utd_imu",
    "cmi-3rd-small": "utd_fused",
    "cmi-30th-small": "utd_fused",
    "cmi-55th-small": "utd_fused",
    "asl-1st-small": "shrec17",
}
FOUR_EACH = {"limit": 4, "by": ["subject"]}
ARRIVAL_ORDERS = 20


def measure(ws: Workspace, recipe: str, folder: Path) -> dict:
    started = time.perf_counter()
    data = ws.add_data(folder.name, folder)
    trained = ws.train(recipe, data)
    result = {"data": folder.name, "seconds": round(time.perf_counter() - started)}
    result["cv"] = getattr(trained, "estimate", trained.oof)
    result["test"] = ws.predict(recipe, folder, data).score
    if folder.name == "utd_fused":
        result |= routing(ws, recipe, pd.read_parquet(folder / "test.parquet"))
    if folder.name == "utd_imu":
        result |= decoding(ws, recipe, pd.read_csv(folder / "test.csv"))
    return result


def routing(ws: Workspace, plan: str, test: pd.DataFrame) -> dict:
    """Score routing on the test clips, of which a random half have lost their skeleton."""
    ids = np.random.default_rng(0).permutation(sorted(set(test["sequence_id"])))
    test.loc[test["sequence_id"].isin(ids[::2]), test.filter(regex=r"^j\d").columns] = np.nan
    members = [
        run.name for run in ws.leaderboard() if run.recipe()["features"]["sensors"] == ["all"]
    ]
    return {
        "half_blank_routed": ws.predict(plan, test).score,
        "half_blank_all_sensors": {name: ws.predict(name, test).score for name in members},
    }


def decoding(ws: Workspace, name: str, test: pd.DataFrame) -> dict:
    """Each subject does each action at most four times."""
    whole, online = Quota(**FOUR_EACH), Quota(**FOUR_EACH, online=True)
    clips, rng = [clip for _, clip in test.groupby("sequence_id")], np.random.default_rng(0)
    orders = (rng.permutation(len(clips)) for _ in range(ARRIVAL_ORDERS))
    files = (pd.concat([clips[at] for at in order]) for order in orders)
    scores = [ws.predict(name, file, quota=online).decoded_score for file in files]
    return {
        "oof_quota": ws.analysis().decoding(name, whole).summary(),
        "oof_quota_online": ws.analysis().decoding(name, online).summary(),
        "test_quota": ws.predict(name, test, quota=whole).decoded_score,
        "test_quota_online": np.quantile(scores, [0, 0.5, 1]).tolist(),
    }


def main() -> None:
    results = {}
    for recipe in sys.argv[2:] or DATASET_OF:
        with TemporaryDirectory() as scratch:
            folder = Path(sys.argv[1]) / DATASET_OF[recipe]
            results[recipe] = measure(Workspace(scratch), recipe, folder)
        print(recipe, results[recipe], file=sys.stderr, flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
