"""A team's servers, all real and all on 127.0.0.1."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tests.helpers import answers, free_port, wait_until

HOST, PASSWORD = "127.0.0.1", "s3cret-word"


class Service:
    def __init__(self, folder, *words, **options):
        self._words, self._options, self.folder = list(map(str, words)), options, folder
        self.start()

    def start(self):
        with (self.folder / "log.txt").open("ab") as log:
            self.process = subprocess.Popen(
                self._words,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._options,
            )

    def stop(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()


class Team:
    def __init__(self, folder):
        self._folder, self._services = folder, []

    def start(self):
        scheduler = free_port()
        self.cluster = f"tcp://{HOST}:{scheduler}"
        self._dask("scheduler", "scheduler", "--port", scheduler)
        self.workers = [
            self._dask(
                f"worker-{number}",
                "worker",
                self.cluster,
                "--nthreads=1",
                "--no-nanny",
                "--local-directory=.",
            )
            for number in range(2)
        ]
        database, port = self._postgres(), free_port()
        self.studies, self.database = f"{database}/studies", f"{database}/mlflow"
        self.tracking, self._health = (
            f"http://ann:{PASSWORD}@{HOST}:{port}",
            f"http://{HOST}:{port}/health",
        )
        environment = {
            "MLFLOW_BACKEND_STORE_URI": self.database,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        words = "server", f"--host={HOST}", f"--port={port}", "--workers=1"
        self.server = self._python("mlflow", "mlflow", *words, env=os.environ | environment)
        self.await_server()

    def await_server(self):
        wait_until(lambda: answers(self._health), self.server.process)

    def stop(self):
        for service in self._services:
            service.stop()
        if hasattr(self, "postgres"):
            self.postgres.stop(signal.SIGQUIT)
            shutil.rmtree(self.postgres.folder)

    def _python(self, name, *words, **options):
        (self._folder / name).mkdir()
        self._services.append(Service(self._folder / name, sys.executable, "-m", *words, **options))
        return self._services[-1]

    def _dask(self, name, *words):
        local = f"--host={HOST}", f"--dashboard-address={HOST}:0", "--no-dashboard"
        return self._python(name, "dask", *words, *local)

    def _postgres(self):
        initdb = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        if initdb is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed.")
        programs, folder, port = Path(initdb).resolve().parent, Path(mkdtemp()), free_port()
        (folder / "password").write_text(PASSWORD)
        user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if user:
            shutil.chown(folder, **user)
        words = (
            "data",
            "--username=ann",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "-E",
            "UTF8",
        )
        subprocess.run(
            [programs / "initdb", *words], cwd=folder, check=True, capture_output=True, **user
        )
        words = "-D", "data", "-h", HOST, "-p", port, "-k", folder, "-F"
        self.postgres = Service(folder, programs / "postgres", *words, **user)
        address = f"postgresql://ann:{PASSWORD}@{HOST}:{port}"
        for name in ("mlflow", "studies"):
            create = [programs / "psql", f"{address}/postgres", "-c", f"CREATE DATABASE {name}"]
            wait_until(lambda: not subprocess.run(create, capture_output=True).returncode)  # noqa: B023
        return address
