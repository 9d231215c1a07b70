"""Starts Streamlit on the app. `sensemble dashboard` runs this, with Streamlit's options."""

import sys
from contextlib import suppress
from pathlib import Path

from streamlit import net_util
from streamlit.web import cli

from sensemble import SensembleError, Workspace


def keep_to_this_machine() -> None:
    """Streamlit would ask the internet for our address whenever a foreign page connects."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


def warm_up() -> None:
    """Do the slow imports and the first listing now, so that the first page need not."""
    import sensemble.dashboard.charts  # noqa: F401

    with suppress(SensembleError):  # the page will say what is wrong
        ws = Workspace()
        for name in ws.datasets()[:1]:
            ws.leaderboard(name)
            ws.stamp(name)


if __name__ == "__main__":
    keep_to_this_machine()
    warm_up()
    cli.main(["run", str(Path(__file__).with_name("app.py")), *sys.argv[1:]])
