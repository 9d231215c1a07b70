"""Workspaces whose runs are in a store that others share."""

from sensemble import Workspace
from sensemble.platform.addresses import Addresses
from tests.helpers import SMALL


def sharing(uri, folder, name="sim"):
    ws = Workspace(folder)
    ws.addresses = Addresses(uri)
    ws.add_data(name, SMALL.source(), folds=2)
    return ws
