"""Options are typed settings that users write in YAML. Their errors name the key at fault."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from .errors import SensembleError, unknown
from .limits import MOST_FRAMES

_Number = TypeVar("_Number", int, float)
_Section = TypeVar("_Section")


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("Give the lower bound first.")
    return bounds


def _switch(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


Switchable = Annotated[_Section | None, BeforeValidator(_switch)]
"""In YAML, `true` turns such a section on with its defaults, and `false` turns it off."""
FrameCount = Annotated[int, Field(ge=1, le=MOST_FRAMES)]
Probability = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[_Number, _Number], AfterValidator(_ordered)]


class Options(BaseModel):
    """This is the base of every section of options: it is frozen, and refuses unknown keys.

    Describe a field in a docstring below it. `sensemble keys` prints those descriptions.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            unknown_keys = [str(key) for key in values if key not in cls.model_fields]
            if unknown_keys:
                raise ValueError(" ".join(map(cls._explain_unknown, unknown_keys)))
        return values

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        for section, field in cls.model_fields.items():
            if key in getattr(field.annotation, "model_fields", ()):
                return f"Unknown key '{key}'. Did you mean '{section}.{key}'?"
        return unknown("key", key, cls.model_fields)

    @classmethod
    def parse(cls, values: Any, what: str, context: Any = None) -> Self:
        """Validate `values`, and list every mistake in them. `what` names them in the message."""
        try:
            return cls.model_validate(values, context=context)
        except ValidationError as error:
            problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
            raise SensembleError(f"{what} is not valid:{problems}") from None


def _describe(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "This is required."
    elif problem["type"] in ("model_type", "dict_type"):
        message = f"This takes keys and values, not {problem['input']!r}."
    else:
        message = f"{problem['msg']}, not {problem['input']!r}."
    key = ".".join(map(str, problem["loc"]))
    return f"{key}: {message}" if key else message
