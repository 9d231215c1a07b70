"""Adding and predicting a CSV of the CMI competition's size and layout, and one a tenth of that.

    python benchmarks/ingest.py

The values are simulated. Each step is a command of its own, whose peak memory counts mapped files.
"""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROWS, FRAMES = (57_500, 575_000), 70
SIGNALS = [*(f"acc_{axis}" for axis in "xyz"), *(f"rot_{axis}" for axis in "wxyz")]
SIGNALS += [f"thm_{number}" for number in range(1, 6)]
CELLS = [f"tof_{number}_v{cell}" for number in range(1, 6) for cell in range(64)]
FACTS = (
    "row_id,sequence_type,sequence_id,sequence_counter,subject,orientation,behavior,phase,gesture"
)
TINY = ["epochs=1", "features.sensors=imu", "features.resample=8", "model.width=8"]


def write(file: Path, rows: int) -> None:
    rng = random.Random(0)
    grids = [",".join(f"{rng.randrange(-1, 250)}.0" for _ in CELLS) for _ in range(5000)]
    with file.open("w") as table:
        print(FACTS, *SIGNALS, *CELLS, sep=",", file=table)
        for row in range(rows):
            clip, frame = divmod(row, FRAMES)
            phase, name = "Gesture" if frame > 30 else "Transition", f"SEQ_{clip:06}"
            facts = f"{name}_{frame:06}", clip % 18 < 8, name, frame, f"SUBJ_{clip % 81}", clip % 4
            grid = "," * (len(CELLS) - 1) if clip % 20 == 0 else rng.choice(grids)
            signals = (f"{rng.gauss(0, 1):.6f}" for _ in SIGNALS)
            print(*facts, phase, phase, f"g{clip % 18}", *signals, grid, sep=",", file=table)


def measured(scratch: str, *words: object) -> dict:
    started = time.perf_counter()
    command = [sys.executable, "-m", "sensemble", *map(str, words), "--workspace", scratch]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    assert status == 0
    return {"seconds": round(time.perf_counter() - started, 1), "peak_mb": usage.ru_maxrss // 1024}


def main() -> dict:
    results = {}
    with TemporaryDirectory() as scratch:
        for rows in ROWS:
            write(file := Path(scratch, f"{rows}.csv"), rows)
            results[rows] = {
                "file_mb": file.stat().st_size // 10**6,
                "add": measured(scratch, "data", "add", rows, file),
            }
            if rows == ROWS[0]:
                measured(scratch, "train", "conv1d", "--name=tiny", "--fold=0", *TINY)
            words = "predict", "tiny", file, "--data", ROWS[0], "-o", Path(scratch, "out.csv")
            results[rows]["predict"] = measured(scratch, *words)
    return results


if __name__ == "__main__":
    print(json.dumps(main()))
