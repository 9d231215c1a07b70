"""This module computes the identity of options, and reads options stored before a key existed.

Every key has an original value: its default, unless it is marked with `Originally`. An identity
leaves out the keys that hold their original value, so a new key changes no stored run's identity.
"""

from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from .options import Options


@dataclass(frozen=True)
class Originally:
    """This annotation marks a key whose default differs from what earlier releases did.

    `smooth: Annotated[bool, Originally(False)] = True` smooths for new models, while a model that
    was stored before the key existed goes on without.
    """

    value: Any


def identity(options: Options) -> dict[str, Any]:
    """Return the keys that differ from their original values, as plain data."""
    return _without_originals(options, options.model_dump(mode="json"))


def as_stored(value: Any) -> Any:
    """Return the parsed options, with original values for the keys that their file lacked."""
    if isinstance(value, dict):
        return {name: as_stored(entry) for name, entry in value.items()}
    if not isinstance(value, Options):
        return value
    values = {key: as_stored(entry) for key, entry in value}
    for key, field in type(value).model_fields.items():
        if key not in value.model_fields_set and (mark := _mark(field)):
            values[key] = mark.value
    return value.model_copy(update=values)


def original_value(field: FieldInfo) -> Any:
    """Return a key's original value as plain data, or {} for a section of further keys."""
    if field.is_required():
        return ...
    mark = _mark(field)
    value = mark.value if mark else field.get_default(call_default_factory=True, validated_data={})
    return {} if isinstance(value, Options) else to_jsonable_python(value, serialize_unknown=True)


def _without_originals(value: Any, dumped: Any) -> Any:
    if isinstance(value, dict):  # named entries, such as transforms, whose order counts
        entries = zip(dumped.items(), value.values(), strict=True)
        return {name: _without_originals(entry, plain) for (name, plain), entry in entries}
    if not isinstance(value, Options):
        return dumped
    fields = type(value).model_fields
    plain = {key: _without_originals(getattr(value, key), dumped[key]) for key in sorted(dumped)}
    return {
        key: entry
        for key, entry in plain.items()
        if key not in fields or entry != original_value(fields[key])
    }


def _mark(field: FieldInfo) -> Originally | None:
    return next((mark for mark in field.metadata if isinstance(mark, Originally)), None)
