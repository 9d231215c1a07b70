"""Separates a table whose rows take turns between sensors, and joins those on their clock."""

import numpy as np

from ...columns import find_column
from ..reading import Reading
from .joining import without_columns
from .sensor_join import SensorJoiner
from .table import Table

_NAMES = ("sensor", "sensor_type", "sensor_name", "sensortype", "sensorname")
_LONGEST_TURN = 20


def with_sensors_joined(table: Table, reading: Reading) -> Table:
    """Give each sensor its own columns, if a column such as `sensor` changes every few rows."""
    column = find_column(table.origin, table.columns, None, _NAMES)
    if column is None or reading.keys.has_legacy_rules:
        return table
    names, codes = table.coded(column)
    are_names = "" not in names and len(names) <= _LONGEST_TURN and len(table.parsed(column)[1])
    if not are_names or _LONGEST_TURN * np.count_nonzero(np.diff(codes)) < len(table):
        return table
    values = without_columns(table, [column])
    tables = {name: values.filtered(codes == names.index(name)) for name in sorted(names)}
    joiner = SensorJoiner(tables, reading)
    if not joiner.sensors:
        return table
    return joiner.join(table.origin, {name: tables[name] for name in joiner.sensors})
