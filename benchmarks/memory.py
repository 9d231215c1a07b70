"""Peak memory of adding the full-size simulated set from a folder in the SignEval layout.

    python benchmarks/memory.py

It writes 5 GB of scratch files, and needs Linux. The last line is JSON.
"""

import json
import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory


def measure(folder: str, *words: str) -> dict[str, float]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "sensemble", *words, "--workspace", "workspace"]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        sys.exit(f"`sensemble {' '.join(words)}` failed.")
    return {"seconds": round(time.perf_counter() - started), "peak_mb": usage.ru_maxrss // 1024}


def main() -> None:
    with TemporaryDirectory() as folder:
        simulate = measure(folder, "data", "simulate", "--full-size", "-o", "clips")
        add = measure(folder, "data", "add", "simulated", "clips")
    print(json.dumps({"simulate": simulate, "add": add}))


if __name__ == "__main__":
    main()
