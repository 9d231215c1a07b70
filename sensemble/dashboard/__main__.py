"""This module starts Streamlit. `sensemble dashboard` runs it with Streamlit's options."""

import pkgutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from streamlit import net_util
from streamlit.web import cli

from sensemble import SensembleError, Workspace
from sensemble.dashboard import views


def keep_to_this_machine() -> None:
    """Stop Streamlit from looking up this machine's address when a foreign page connects."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def warm_up() -> None:
    """Do the slow imports and reads now, so that the first page need not."""
    for view in pkgutil.iter_modules(views.__path__):
        import_module(f"{views.__name__}.{view.name}")
    with suppress(SensembleError, OSError):  # the page will say what is wrong
        ws = Workspace()
        for name in ws.datasets()[:1]:
            ws.analysis(name).read_ahead()
            ws.stamp(name)


if __name__ == "__main__":
    keep_to_this_machine()
    warm_up()
    cli.main(["run", str(Path(__file__).with_name("app.py")), *sys.argv[1:]])
