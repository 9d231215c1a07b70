"""These tests emulate Windows' rules for files, pipes and processes."""

import _thread
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from threading import Event

import psutil
import pytest

from sensemble.core.errors import is_outage
from sensemble.platform.execution import processes, worker_process
from sensemble.platform.execution.local_workers import LocalWorkers
from sensemble.platform.storage.folder import Folder, publish
from sensemble.trainers.job import FitCallbacks
from sensemble.trainers.runtime.machine import Machine
from sensemble.workflows.background import task
from tests.helpers import wait_until


def torn_copy(source, target, **options):
    Path(target).write_bytes(b"ha")
    raise KeyboardInterrupt


def test_a_checkpoint_is_replaced_and_never_copied_over(tmp_path, monkeypatch):
    def rename(source, target):
        raise FileExistsError(errno.EEXIST, "Cannot create a file when that file already exists")

    folder, file = Folder(tmp_path), tmp_path / "checkpoint"
    folder.write(file, b"old")
    monkeypatch.setattr(os, "rename", rename)
    monkeypatch.setattr(shutil, "copyfile", lambda *_, **__: pytest.fail("it was copied"))
    folder.write(file, b"new")
    assert file.read_bytes() == b"new"


def test_a_copy_to_another_disk_is_whole_or_nothing(tmp_path, monkeypatch):
    def replace(source, target):
        if source == draft:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        real(source, target)

    real, draft, place = os.replace, tmp_path / "draft", tmp_path / "disk" / "file"
    place.parent.mkdir()
    place.write_bytes(b"old")
    draft.write_bytes(b"new")
    monkeypatch.setattr(os, "replace", replace)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", torn_copy)
        with pytest.raises(KeyboardInterrupt):
            publish(draft, place)
    assert [file.read_bytes() for file in place.parent.iterdir()] == [b"old"]
    publish(draft, place)
    assert place.read_bytes() == b"new"


def test_a_file_that_a_reader_has_open_is_replaced_once_it_closes(tmp_path, monkeypatch):
    def replace(source, target):
        if refusals:
            raise refusals.pop()
        real(source, target)

    real, refusals = os.replace, [PermissionError(errno.EACCES, "Access is denied")] * 2
    monkeypatch.setattr(os, "replace", replace)
    task.write(tmp_path / "progress.json", {"share": 1})
    assert (tmp_path / "progress.json").read_text() == '{"share": 1}'


def test_a_dead_workers_pipe_says_einval(monkeypatch):
    class DeadPipe(io.RawIOBase):
        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

        def writable(self):
            return True

    worker = worker_process.WorkerProcess(None)
    process = worker.start()
    process.stdin.close()
    process.stdin = io.BufferedWriter(DeadPipe())
    assert worker._attempt(process, "an order", FitCallbacks()) is None
    worker.close()
    monkeypatch.setattr(sys, "platform", "win32")
    assert is_outage(OSError(errno.EINVAL, "Invalid argument"))
    assert not is_outage(OSError(errno.EINVAL, "Invalid argument", "a?b.csv"))


def test_workers_and_tasks_leave_the_terminals_process_group(ws, data, monkeypatch):
    def popen(words, **options):
        raise InterruptedError(options["creationflags"])

    launches = {
        0x200: worker_process.WorkerProcess(None).start,  # CREATE_NEW_PROCESS_GROUP
        0x8000200: lambda tasks=ws.background(): tasks.train("conv1d"),  # noqa: B008
    }
    monkeypatch.setattr(subprocess, "Popen", popen)
    monkeypatch.setattr(sys, "platform", "win32")
    for flags, launch in launches.items():
        with pytest.raises(InterruptedError, match=f"^{flags}$"):
            launch()


def test_an_interrupt_that_wakes_no_lock_still_stops_the_fits(request):
    """Ctrl-C on Windows wakes no lock, and neither does a background task's Stop."""

    def fit():
        Event().wait(0.3)  # for the main thread to be waiting
        _thread.interrupt_main()
        stopped.append(wait_until(lambda: workers.is_stopped, seconds=30))

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    workers, stopped = LocalWorkers(2, Machine(2, 10**10)), []
    with pytest.raises(KeyboardInterrupt):
        workers.run_parallel([fit])
    assert stopped == [True]


def test_a_server_that_passes_no_signal_on_leaves_no_child():
    script = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'input()'])"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as server:
        (child,) = wait_until(psutil.Process(server.pid).children)
        processes.stop_with_children(processes.with_ids([server.pid]))
        wait_until(lambda: not child.is_running() or child.status() == "zombie", seconds=30)
