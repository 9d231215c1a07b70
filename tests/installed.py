"""Installs Sensemble as a user would, and runs its demo and dashboard outside the checkout.

    python -m tests.installed WHEEL_OR_URL

The new environment borrows this one's dependencies, which would take minutes to install again.
"""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from tests.dashboard.browsing import ONLY_THIS_MACHINE, QUIET
from tests.helpers import answers, free_port, wait_until


def check(package, folder):
    venv.create(folder / "venv")
    programs = folder / "venv" / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--quiet"]
    subprocess.run([*pip, "--no-deps", package], check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    where = [programs / "python", "-c", "import sensemble; print(sensemble.__file__)"]
    assert subprocess.check_output(where, cwd=folder, text=True).startswith(str(packages))
    subprocess.run([programs / "sensemble", "demo", "--trials=1"], cwd=folder, check=True)
    url = f"http://127.0.0.1:{(port := free_port())}"
    server = subprocess.Popen([programs / "sensemble", "dashboard", f"--port={port}"], cwd=folder)
    try:
        wait_until(lambda: answers(f"{url}/_stcore/health"), server)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[*QUIET, ONLY_THIS_MACHINE]
            ).new_page()
            page.goto(url)
            expect(page.get_by_role("row").filter(has_text="radar-demo-t0").first).to_be_visible(
                timeout=90_000
            )
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        check(sys.argv[1], Path(scratch))
    print(f"{sys.argv[1]} runs the demo and the dashboard.")
