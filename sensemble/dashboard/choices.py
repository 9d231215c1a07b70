"""What the user chose is kept by dataset, and outlasts a change of page and a reload.

A widget's own state lasts only while it is drawn. So draw every widget that holds a choice through
`Choices`, under a name that is unique among all the pages.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st

from sensemble.dashboard import address

_Value = TypeVar("_Value")
Options = Sequence[str] | Mapping[str, str]
"""The values to choose among, or a map from each value to its label."""


@dataclass(frozen=True)
class Choices:
    """Reads, changes and draws the choices of one dataset. Each is a list of texts."""

    dataset: str = ""
    """Empty for the choice of the dataset itself."""

    def all(self, name: str) -> list[str]:
        """Return the values of a choice, which has none until it is made."""
        return address.choices().get((self.dataset, name), [])

    def get(self, name: str, default: str = "") -> str:
        """Return the value of a choice that has one value."""
        return next(iter(self.all(name)), default)

    def count(self, name: str) -> int | None:
        """Return the value of a choice that is a whole number from 1 up, if it has one."""
        text = self.get(name)
        return max(int(text), 1) if text.isdecimal() and len(text) < 10 else None

    def set(self, name: str, *values: str) -> None:
        """Make a choice, or without values forget it."""
        address.choices()[self.dataset, name] = list(values)

    def select(
        self,
        name: str,
        label: str,
        options: Options,
        default: str | None = None,
        widget: Callable[..., Any] = st.selectbox,
        **style: Any,
    ) -> str:
        """Draw a choice of one option. Until it is made, it is `default` or else the first option.

        A choice that is not on offer now is remembered, for when it is again.
        """
        chosen = self.get(name)
        if chosen not in options and not (chosen and style.get("accept_new_options")):
            chosen = next(iter(options)) if default is None else default
        offered = _labelled(options)
        values = [*options, *[chosen] * (chosen not in options)]
        widget(
            label,
            values,
            index=values.index(chosen),
            format_func=lambda value: offered.get(value, value),
            **self._bound(name, chosen, lambda value: [value or ""]),
            **style,
        )
        return chosen

    def hold(self, name: str, label: str, options: Options, **style: Any) -> str:
        """Draw a choice as `select` does, but keep to the first option once it has been shown."""
        self.held(name, options)
        return self.select(name, label, options, **style)

    def held(self, name: str, options: Collection[str]) -> str:
        """Return a choice, after making it the first option if it is none of them."""
        if self.get(name) not in options:
            self.set(name, next(iter(options)))
        return self.get(name)

    def several(
        self, name: str, label: str, options: Options, default: Sequence[str] = (), **style: Any
    ) -> list[str]:
        """Draw a choice of any number of options."""
        chosen = [value for value in self.all(name) or default if value in options]
        chosen, offered = chosen[: style.get("max_selections")], _labelled(options)
        st.multiselect(
            label,
            list(options),
            chosen,
            format_func=offered.__getitem__,
            **self._bound(name, chosen, lambda values: values or [""]),
            **style,
        )
        return chosen

    def text(self, name: str, label: str, default: str = "", **style: Any) -> str:
        """Draw a box for text."""
        typed = self.get(name, default)
        bound = self._bound(name, typed, lambda text: [text] * (text != default), is_typed=True)
        st.text_input(label, **bound, **style)
        return typed

    def flag(
        self, name: str, label: str, widget: Callable[..., Any] = st.checkbox, **style: Any
    ) -> bool:
        """Draw a tick box, which starts without a tick."""
        is_on = bool(self.get(name))
        widget(label, is_on, **self._bound(name, is_on, lambda on: ["yes"] * on), **style)
        return is_on

    def number(self, name: str, widget: Callable[..., Any], most: int | None = None) -> int | None:
        """Draw a widget for a whole number from 1 up. With `most` it starts at 1, else empty."""
        number = self.count(name)
        if most is not None:
            number = min(number or 1, most)
        widget(**self._bound(name, number, lambda new: [str(new)] * (new is not None), not most))
        return number

    def _bound(
        self,
        name: str,
        value: _Value,
        as_texts: Callable[[_Value], Iterable[str]],
        is_typed: bool = False,
    ) -> dict[str, Any]:
        """Return the arguments that make a widget show `value`, and store what is chosen next.

        Give it `value` as its default too. A new widget reports its default until it is set.
        """
        key = f"{self.dataset}/{name}"
        bound = {"key": key, "on_change": lambda: self.set(name, *as_texts(st.session_state[key]))}
        if is_typed and st.session_state.get(key, value) == value:
            return bound | {"value": value}  # setting it would undo what is being typed
        st.session_state[key] = value
        return bound


def _labelled(options: Options) -> Mapping[str, str]:
    return options if isinstance(options, Mapping) else {option: option for option in options}
