import json
import sys
from dataclasses import dataclass

import pytest

from sensemble.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path, ws):
    """Runs `sensemble ...` in this process, in a scratch folder, on the workspace `ws`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SENSEMBLE_WORKSPACE", str(ws.folder.root))

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["sensemble", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        result = Result(stop.value.code, *capsys.readouterr())
        assert result.code == code, result.err
        return json.loads(result.out) if "--json" in line else result

    return run
